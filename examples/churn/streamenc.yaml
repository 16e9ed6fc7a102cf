targets:
  churn: {field: churned}
features:
  - {name: plan_churn, by: [plan]}
  - {name: town_churn, by: [town], smoothing: 20}
