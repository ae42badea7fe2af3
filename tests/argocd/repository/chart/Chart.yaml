apiVersion: v2
name: mirror
description: Prints everything that a render can depend on.
version: 1.0.0
