layer: chart
count: 1
