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
