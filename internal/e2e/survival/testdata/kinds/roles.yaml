# kind: role
# edit: subscriptions.app.roles.readers.description => The team
# edit: subscriptions.app.identities.id-app.roles.own.role => Reader
# rename: subscriptions.app.roles.readers => viewers
# rename: subscriptions.app.identities.id-app.roles.elsewhere => push
# orphan: subscriptions.app.roles.readers
# orphan: subscriptions.app.identities.id-app.roles.elsewhere
# kind: subscription
# rename: subscriptions.app => shop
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
