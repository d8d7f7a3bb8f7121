# kind: subscription
# edit: subscriptions.app.displayName => The shop
# rename: subscriptions.app => shop
# kind: provider
# edit: subscriptions.app.providers.Microsoft.Storage => {features: [AllowNFSV3]}
# rename: subscriptions.app.providers.Microsoft.Storage => Microsoft.Batch
# orphan: subscriptions.app.providers.Microsoft.Compute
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
