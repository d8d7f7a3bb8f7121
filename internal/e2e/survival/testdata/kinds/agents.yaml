subscriptions:
  app:
    id: ${vars.subscription}
    resourceGroups: {rg-app: }
    identities:
      id-app: {resourceGroup: rg-app}
    agents:
      devops:
        resourceGroup: rg-app
        identity: id-app
        registry: ${vars.registry}
        image: contoso.azurecr.io/ci/azure-devops-agent:1
        azureDevOps: {organization: contoso, pool: app, projects: [Platform], authorizePipelines: true}
      server:
        resourceGroup: rg-app
        identity: id-app
        registry: ${vars.registry}
        image: contoso.azurecr.io/ci/azure-devops-agent:1
        azureDevOps: {organization: https://ado.contoso.com/DefaultCollection, pool: app, token: "${secrets.devOps}"}
      github:
        resourceGroup: rg-app
        identity: id-app
        registry: ${vars.registry}
        image: contoso.azurecr.io/ci/github-runner:1
        github: {url: https://github.com/contoso/app, token: "${secrets.gitHub}", persistent: true}
secrets:
  devOps: {env: DEVOPS_PAT, revision: 1}
  gitHub: {env: GITHUB_PAT, revision: 1}
