event: {time: date}
targets:
  # The forecast is made two days ahead, so sales from then on are not yet known.
  units: {field: units, type: continuous, delay: 2d, start: 100}
features:
  - {name: store_ever, by: [store], smoothing: 0}
  - {name: store_lately, by: [store], smoothing: 0, half_life: 7d}
  - {name: same_weekday, by: [store, weekday], smoothing: 1, window: 21d, prior: store_lately}
