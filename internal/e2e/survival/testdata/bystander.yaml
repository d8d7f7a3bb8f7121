# Merged with each fixture that is changed. No change may touch it, and it keeps a prune from looking like missing input.
subscriptions:
  bystander:
    alias: bystander
    billingScope: {account: "1234567", enrollmentAccount: "7654321"}
    resourceGroups: {rg-app: }
# A plain apply looks for orphaned deployments only in the scopes that the manifest still deploys to.
deployments:
  in-corp: {template: templates/managementGroup.json, managementGroup: corp}
  in-online: {template: templates/managementGroup.json, managementGroup: online}
  in-tenant: {template: templates/tenant.json, tenant: true}
