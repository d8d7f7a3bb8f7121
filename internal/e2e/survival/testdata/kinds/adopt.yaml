subscriptions:
  app:
    id: ${vars.subscription}
    displayName: Adopted
    managementGroup: corp
    tags: {team: app}
    resourceGroups:
      rg-shared: {tags: {team: app}}
