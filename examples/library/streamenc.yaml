event: {time: at}
targets:
  declined: {field: declined, delay: 1m}
features:
  - {name: merchant_declines, by: [merchant], smoothing: 2, prior: 0.5}
