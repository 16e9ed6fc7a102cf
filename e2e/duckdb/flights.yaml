# The features that flights.py computes in SQL, under the same names.
event: {time: event_time, id: id, where: 'carrier != "HA"'}
fields:
  departure_hour: hour(event_time)
  route: concat(origin, "-", dest)
targets:
  late: {field: late, known_at: label_time}
  delay: {field: arr_delay, type: continuous, known_at: label_time}
  late_so_far: {field: late, known_at: label_time, default: 0, default_after: 1h}
features:
  - {name: flights, kind: count, by: [origin], window: [1h, 1d]}
  - {name: long_flights, kind: count, by: [origin], where: distance > 1000, window: 1h, ties: seen}
  - {name: miles, kind: sum, field: distance, by: [tailnum], where: tailnum != null, window: 7d}
  - {name: same_number, kind: count, by: [distance], read_by: [flight], window: 1d}
  - {name: route_share, kind: frequency, by: [route]}
  - {name: hour_late, by: [departure_hour], of: late}
  - {name: carrier_woe, kind: woe, by: [carrier], of: late}
  - {name: avg_delay, kind: avg, by: [origin], of: delay, window: 6h}
  - {name: avg_delay_before, kind: avg, by: [origin], of: delay, window: 6h, offset: 1d}
  - {name: avg_late_so_far, kind: avg, by: [carrier], of: late_so_far}
  - {name: std_delay, kind: std, by: [route], of: delay, window: 7d}
  - {name: min_delay, kind: min, by: [carrier], of: delay, window: 1d}
  - {name: max_delay, kind: max, by: [carrier], of: delay, window: 1d}
  - {name: max_distance, kind: max, field: distance, by: [tailnum]}
  - {name: quantile_delay, kind: quantile, q: 0.75, by: [origin], of: delay, window: 1d}
  - {name: plane_dests, kind: distinct, field: dest, by: [tailnum], window: 30d}
  - {name: last_delay, kind: last, by: [origin], of: delay, window: 1h}
  - {name: since_flown, kind: since_last, by: [tailnum]}
  - {name: since_late, kind: since_last, by: [route], of: late, label: 1}
  - {name: plane_age, kind: since_first, by: [tailnum]}
  - {name: late_streak, kind: streak, by: [origin], of: late}
  - {name: distance_ratio, expr: distance / max_distance, empty: -1}
