# kind: subscription
# edit: subscriptions.app.managementGroup => online
# rename: subscriptions.app => shop
subscriptions:
  app:
    id: ${vars.subscription}
    displayName: Adopted
    managementGroup: corp
    tags: {team: app}
    resourceGroups:
      rg-shared: {tags: {team: app}}
