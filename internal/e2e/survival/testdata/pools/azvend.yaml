version: 1
name: pools
location: westeurope
vars:
  agents: 2
  imageTag: "1"
  shared: /subscriptions/22222222-2222-2222-2222-222222222222/resourceGroups/rg-shared/providers
  registry: ${vars.shared}/Microsoft.ContainerRegistry/registries/contoso
secrets:
  appKey: {keyVault: "${vars.shared}/Microsoft.KeyVault/vaults/contoso-ci", name: github-app-key}
subscriptions:
  ci:
    id: 22222222-2222-2222-2222-222222222222
    resourceGroups: {rg-ci: }
    identities:
      id-ci: {resourceGroup: rg-ci}
    agents:
      devops:
        resourceGroup: rg-ci
        count: ${vars.agents}
        identity: id-ci
        image: contoso.azurecr.io/ci/azure-devops-agent:${vars.imageTag}
        registry: ${vars.registry}
        azureDevOps: {organization: contoso, pool: linux}
      github:
        resourceGroup: rg-ci
        count: ${vars.agents}
        identity: id-ci
        image: contoso.azurecr.io/ci/github-runner:${vars.imageTag}
        registry: ${vars.registry}
        github: {url: https://github.com/contoso, appId: 1001, appKey: "${secrets.appKey}"}
