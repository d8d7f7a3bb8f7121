# kind: credential
# edit: subscriptions.app.identities.id-app.federatedCredentials.main.github.branch => release
# rename: subscriptions.app.identities.id-app.federatedCredentials.main => trunk, name: main
# orphan: subscriptions.app.identities.id-app.federatedCredentials.other
# kind: identity
# edit: subscriptions.app.identities.id-app.tags => {team: app}
# rename: subscriptions.app.identities.id-app => id-new, name: id-app
# orphan: subscriptions.app.identities.id-app
subscriptions:
  app:
    id: ${vars.subscription}
    resourceGroups: {rg-app: }
    identities:
      id-app:
        resourceGroup: rg-app
        federatedCredentials:
          main: {github: {repository: contoso/app, branch: main}}
          other: {issuer: https://issuer.example, subject: app}
