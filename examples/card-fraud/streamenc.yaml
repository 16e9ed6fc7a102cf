# Refunds share the topic, and are not events.
event: {time: at, id: id, where: 'type == "payment"'}

fields:
  bin: left(card, 6)
  network: left(card, 1)
  domain: after(lower(email), "@")
  hour_of_day: hour(at)
  declined: status == "declined"

# A payment counts as good after an hour, until a dispute says that it was fraud.
targets:
  fraud:
    labels: {topic: card-disputes, time: reported_at, where: 'reason == "fraud"', value: 1, default: 0, default_after: 1h, horizon: 30d}
  fraud_by_amount:
    weight: amount
    labels: {topic: card-disputes, time: reported_at, where: 'reason == "fraud"', value: 1, default: 0, default_after: 1h, horizon: 30d}

features:
  # Velocity. Payments at a till have no IP and no device, and must not share a counter.
  - {name: card_payments, kind: count, by: [card], window: [1h, 1d], ties: seen}
  - {name: ip_payments, kind: count, by: [ip], where: ip != null, window: 1h}
  - {name: device_payments, kind: count, by: [device], where: device != null, window: 1h}
  - {name: spend, kind: sum, field: amount, by: [card], where: not declined, window: [1d, 7d]}
  - {name: declines, kind: count, by: [card], where: declined, window: 1d, ties: seen}
  - {name: decline_streak, kind: streak, field: declined, by: [card], ties: seen}

  # Amounts.
  - {name: usual, kind: avg, field: amount, by: [card], where: not declined, window: 30d}
  - {name: baseline, kind: avg, field: amount, by: [card], where: not declined, window: 30d, offset: 7d}
  - {name: spread, kind: std, field: amount, by: [card], where: not declined, window: 30d, output: false}
  - {name: amount_ratio, expr: amount / usual}
  - {name: amount_z, expr: (amount - usual) / (spread + 1), empty: 0}
  - {name: largest, kind: max, field: amount, by: [card], window: 30d}
  - {name: median, kind: quantile, q: 0.5, field: amount, by: [card], window: 30d}

  # Variety and novelty.
  - {name: card_merchants, kind: distinct, field: merchant, by: [card], window: 7d}
  - {name: device_cards, kind: distinct, field: card, by: [device], where: device != null, window: 30d}
  - {name: pair_payments, kind: count, by: [card, merchant], output: false}
  - {name: new_pair, expr: pair_payments == 0}

  # Time and place.
  - {name: since_last, kind: since_last, by: [card]}
  - {name: card_age, kind: since_first, by: [card]}
  - {name: merchant_since_fraud, kind: since_last, by: [merchant], of: fraud, label: 1}
  - {name: last_lat, kind: last, field: lat, by: [card], output: false}
  - {name: last_lon, kind: last, field: lon, by: [card], output: false}
  - {name: km_per_hour, expr: 'km(last_lat, last_lon, lat, lon) / max(since_last, 60) * 3600'}

  # Risk.
  - {name: domain_risk, by: [domain], of: fraud}
  - {name: hour_risk, by: [hour_of_day], of: fraud, smoothing: 50}
  - {name: network_risk, by: [network], of: fraud, output: false}
  - {name: bin_risk, by: [bin], of: fraud, prior: network_risk}
  - {name: card_chargebacks, kind: sum, by: [card], of: fraud}
  - {name: merchant_loss_rate, kind: avg, by: [merchant], of: fraud_by_amount, empty: 0}
  - {name: merchant_share, kind: frequency, by: [merchant]}

  # What other holders have paid to this payer.
  - {name: received, kind: sum, field: amount, by: [merchant], read_by: [payer], where: not declined, window: 7d}
