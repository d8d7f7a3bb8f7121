# kind: library
# edit: libraries.main.specs.identity.version => 1.1.0
# rename: libraries.main.specs.identity => principal
# rename: libraries.main.specs.identity => principal, name: identity
# orphan: libraries.main.specs.identity
# orphan: libraries.main
# kind: sharing
# edit: libraries.main.sharedWith.principals => [99999999-0000-0000-0000-000000000003]
# rename: libraries.main => central
# orphan: libraries.main.sharedWith
# kind: identity
# rename: subscriptions.app.identities.id-deploy => id-new
# rename: subscriptions.app.identities.id-deploy => id-new, name: id-deploy
# kind: subscription
# orphan: subscriptions.app
libraries:
  main:
    resourceGroup: /subscriptions/${vars.subscription}/resourceGroups/TemplateLibrary
    sharedWith: {managementGroup: landingzones, principals: [99999999-0000-0000-0000-000000000002]}
    specs:
      identity: {version: 1.0.0, template: ../templates/identity.json}
subscriptions:
  app:
    alias: app
    billingScope: {account: partner, customer: fabrikam}
    managementGroup: corp
    resourceGroups: {rg-app: }
    identities:
      id-deploy:
        resourceGroup: rg-app
        roles: {deploy: {role: Contributor}}
