# kind: budget
# edit: subscriptions.app.budgets.all.amount => 200
# rename: subscriptions.app.budgets.all => whole
# rename: subscriptions.app.budgets.group => part, name: group
# orphan: subscriptions.app.budgets.all
# orphan: subscriptions.app.budgets.group
# kind: group
# edit: subscriptions.app.resourceGroups.rg-app.tags => {team: app}
# rename: subscriptions.app.resourceGroups.rg-app => rg-new
# rename: subscriptions.app.resourceGroups.rg-app => rg-new, name: rg-app
subscriptions:
  app:
    id: ${vars.subscription}
    resourceGroups: {rg-app: }
    budgets:
      all: {amount: 100, notifications: {near: {threshold: 80, contactRoles: [Owner]}}}
      group: {amount: 10, resourceGroup: rg-app}
