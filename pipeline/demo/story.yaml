name: demo
event: {time: time, id: id}
targets:
  fraud:
    labels: {topic: chargebacks, id: id, time: reported, horizon: 30d, value: 1, default: 0}
features:
  - {name: shop_risk, by: [shop], smoothing: 20, half_life: 14d}
  - {name: card_uses_7d, kind: count, by: [card], window: 7d}
kafka: {input: payments, output: payments-encoded}
