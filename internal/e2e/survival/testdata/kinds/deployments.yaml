subscriptions:
  app:
    id: ${vars.subscription}
    resourceGroups: {rg-app: }
    deployments:
      passed:
        template: ../templates/identity.json
        resourceGroup: rg-app
        parameters: {name: id-passed, password: "${secrets.passed}"}
      stored:
        template: ../templates/identity.json
        resourceGroup: rg-app
        parameters: {name: id-stored, password: "${secrets.stored}"}
