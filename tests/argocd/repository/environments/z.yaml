layer: b
fromB: 2
order: b
