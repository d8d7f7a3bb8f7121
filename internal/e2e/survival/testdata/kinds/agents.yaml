# kind: agent
# edit: subscriptions.app.agents.devops.image => contoso.azurecr.io/ci/azure-devops-agent:2
# edit: subscriptions.app.agents.github.count => 2
# rename: subscriptions.app.agents.devops => build
# rename: subscriptions.app.agents.github => build, name: github
# orphan: subscriptions.app.agents.devops
# stays: 0c170fed-f512-52e3-b040-62d48546691b
# edit: subscriptions.app.agents.github.count => 0
# kind: identity
# rename: subscriptions.app.identities.id-app => id-new
# rename: subscriptions.app.identities.id-app => id-new, name: id-app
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
