{{ not: [yaml
