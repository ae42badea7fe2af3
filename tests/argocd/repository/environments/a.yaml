layer: a
fromA: 1
order: a
