# kind: deployment
# edit: deployments.plain.managementGroup => online
# rename: deployments.tenant => other
# rename: deployments.stack => other, name: stack
# orphan: deployments.plain
# orphan: deployments.stack
# orphan: deployments.tenant
deployments:
  plain: {template: ../templates/managementGroup.json, managementGroup: corp}
  stack: {template: ../templates/managementGroup.json, managementGroup: online, stack: true}
  tenant: {template: ../templates/tenant.json, tenant: true}
