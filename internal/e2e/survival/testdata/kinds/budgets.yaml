subscriptions:
  app:
    id: ${vars.subscription}
    resourceGroups: {rg-app: }
    budgets:
      all: {amount: 100, notifications: {near: {threshold: 80, contactRoles: [Owner]}}}
      group: {amount: 10, resourceGroup: rg-app}
