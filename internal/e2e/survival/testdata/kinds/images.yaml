# kind: agent
# orphan: subscriptions.app.agents.imported
# stays: /registries/contoso
subscriptions:
  app:
    id: ${vars.subscription}
    resourceGroups: {rg-app: }
    identities:
      id-app: {resourceGroup: rg-app}
    agents:
      imported:
        resourceGroup: rg-app
        identity: id-app
        registry: ${vars.registry}
        image: contoso.azurecr.io/mirror/nginx:1
        import: nginx:1.27
      built:
        resourceGroup: rg-app
        identity: id-app
        registry: ${vars.registry}
        image: contoso.azurecr.io/own:1
        build: ../image
