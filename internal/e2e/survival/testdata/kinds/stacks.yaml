subscriptions:
  app:
    id: ${vars.subscription}
    resourceGroups: {rg-app: }
    deployments:
      identity:
        template: ../templates/identity.json
        resourceGroup: rg-app
        parameters: {name: id-app, password: "${secrets.passed}"}
        stack: {denySettings: {mode: denyDelete}}
      group:
        template: ../templates/group.json
        parameters: {name: rg-deployed}
        stack: {actionOnUnmanage: {resourceGroups: delete}}
