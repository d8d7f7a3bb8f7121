subscriptions:
  team:
    alias: team
    billingScope: {account: "1234567", enrollmentAccount: "7654321"}
    resourceGroups:
      rg-network:
      rg-agents:
    identities:
      id-agents: {resourceGroup: rg-agents}
    deployments:
      network:
        template: ../../../../../examples/templates/spoke-network.json
        resourceGroup: rg-network
        parameters: {name: vnet-team, addressPrefix: 10.30.0.0/22}
    agents:
      build:
        resourceGroup: rg-agents
        subnet: ${deployments.network.outputs.agentSubnetId}
        identity: id-agents
        image: contoso.azurecr.io/ci/azure-devops-agent:1
        registry: ${vars.registry}
        azureDevOps: {organization: contoso, pool: team}
