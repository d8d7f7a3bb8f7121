subscriptions:
  app:
    id: ${vars.subscription}
    resourceGroups: {rg-app: }
    roles:
      readers: {principal: 99999999-0000-0000-0000-000000000001, principalType: Group, role: Reader}
    identities:
      id-app:
        resourceGroup: rg-app
        roles:
          own: {role: Contributor, resourceGroup: rg-app}
          elsewhere: {role: AcrPush, scope: "${vars.registry}"}
