apiVersion: v2
name: registry
description: An image registry that turns its blob descriptor cache off when garbage collection is on.
version: 1.0.0
