subscriptions:
  app:
    id: ${vars.subscription}
    resourceGroups:
      rg-kept: {lock: CanNotDelete}
      rg-frozen: {lock: ReadOnly}
    identities:
      id-frozen: {resourceGroup: rg-frozen}
