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
