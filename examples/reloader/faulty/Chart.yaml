apiVersion: v2
name: billing
version: 1.0.0
description: One map of Reloader annotations on every object, which turns reloads off.
