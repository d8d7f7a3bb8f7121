# kind: deployment
# edit: subscriptions.app.deployments.identity.parameters.name => id-new
# rename: subscriptions.app.deployments.group => other
# rename: subscriptions.app.deployments.identity => other
# rename: subscriptions.app.deployments.identity => other, name: identity
# orphan: subscriptions.app.deployments.identity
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
