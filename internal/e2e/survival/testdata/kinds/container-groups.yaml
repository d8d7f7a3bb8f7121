# kind: agent
# edit: subscriptions.app.agents.web.ports => [8080]
# rename: subscriptions.app.agents.web => site, name: web
# orphan: subscriptions.app.agents.web
subscriptions:
  app:
    id: ${vars.subscription}
    resourceGroups: {rg-app: }
    agents:
      web:
        resourceGroup: rg-app
        count: 2
        image: ghcr.io/contoso/web:1
        registry: {server: ghcr.io, username: robot, password: "${secrets.stored}"}
        ipAddressType: Public
        ports: [80]
        env: {AUTHORIZATION: "Bearer ${secrets.passed}"}
        volumes: {keys: {secret: {token: "${secrets.stored}"}}}
        volumeMounts: {keys: {mountPath: /run/keys}}
        diagnostics: {workspace: "${vars.shared}/Microsoft.OperationalInsights/workspaces/contoso-logs"}
