event: {time: created_at, id: payment_id}
targets:
  # A payment counts as good until a chargeback says otherwise, up to 21 days later.
  fraud:
    labels: {time: reported_at, value: 1, default: 0, horizon: 21d}
  amount: {field: amount, type: continuous}
features:
  - {name: trade_risk, by: [trade], of: fraud}
  # A merchant with few payments gets about the risk of its trade.
  - {name: merchant_risk, by: [merchant], of: fraud, prior: trade_risk}
  - {name: card_risk, by: [card], of: fraud}
  - {name: card_spend_7d, kind: sum, by: [card], of: amount, window: 7d}
