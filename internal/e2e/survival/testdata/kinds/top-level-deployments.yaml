deployments:
  plain: {template: ../templates/managementGroup.json, managementGroup: corp}
  stack: {template: ../templates/managementGroup.json, managementGroup: online, stack: true}
  tenant: {template: ../templates/tenant.json, tenant: true}
