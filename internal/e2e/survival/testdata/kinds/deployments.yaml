# kind: deployment
# edit: subscriptions.app.deployments.passed.parameters.password => ${secrets.stored}
# rename: subscriptions.app.deployments.passed => given
# rename: subscriptions.app.deployments.passed => given, name: passed
# orphan: subscriptions.app.deployments.stored
# stays: /userassignedidentities/id-stored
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
