layer: near
near: true
