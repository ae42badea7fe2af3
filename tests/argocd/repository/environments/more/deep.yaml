layer: deep
order: deep
