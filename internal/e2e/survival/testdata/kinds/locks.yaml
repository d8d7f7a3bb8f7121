# kind: lock
# edit: subscriptions.app.resourceGroups.rg-kept.lock => ReadOnly
# rename: subscriptions.app.resourceGroups.rg-kept => rg-new
# rename: subscriptions.app.resourceGroups.rg-frozen => rg-new, name: rg-frozen
# orphan: subscriptions.app.resourceGroups.rg-frozen.lock
# kind: group
# orphan: subscriptions.app.resourceGroups.rg-kept
subscriptions:
  app:
    id: ${vars.subscription}
    resourceGroups:
      rg-kept: {lock: CanNotDelete}
      rg-frozen: {lock: ReadOnly}
    identities:
      id-frozen: {resourceGroup: rg-frozen}
