# What the files in kinds/ share. Each of those is merged with this one.
version: 1
name: contract
location: westeurope
vars:
  subscription: 22222222-2222-2222-2222-222222222222
  shared: /subscriptions/${vars.subscription}/resourceGroups/rg-shared/providers
  registry: ${vars.shared}/Microsoft.ContainerRegistry/registries/contoso
  vault: ${vars.shared}/Microsoft.KeyVault/vaults/contoso-ci
  revision: 1
secrets:
  passed: {env: PASSED_SECRET, revision: "${vars.revision}"}
  stored: {keyVault: "${vars.vault}", name: stored}
