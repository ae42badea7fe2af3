apiVersion: v2
name: billing
version: 1.0.0
description: Each Reloader annotation on the object that Reloader reads it from.
