subscriptions:
  app:
    alias: app
    billingScope: {account: contoso, profile: main, section: it}
    displayName: The app
    workload: DevTest
    managementGroup: online
    tags: {team: app}
    providers:
      Microsoft.Storage:
      Microsoft.Compute: {features: [EncryptionAtHost]}
