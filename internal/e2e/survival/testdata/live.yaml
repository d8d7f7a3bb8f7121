# The main job, in a subscription that exists. The names are fixed, so that a run cleans up after one that was killed.
version: 1
name: azvend-live
location: ${env.AZVEND_LIVE_LOCATION}

libraries:
  live:
    resourceGroup: ${subscriptions.live.deployments.library.outputs.id}
    specs:
      spoke-network: {version: 1.0.0, template: ../../../../examples/templates/spoke-network.json}

subscriptions:
  live:
    id: ${env.AZVEND_LIVE_SUBSCRIPTION}
    resourceGroups:
      rg-azvend-live-network:
      rg-azvend-live-agents:
    identities:
      id-azvend-live: {resourceGroup: rg-azvend-live-agents}
    deployments:
      # azvend never deletes a spec, but a stack takes its group away with all that is in it.
      library:
        template: templates/group.json
        parameters: {name: rg-azvend-live-library}
        stack: {actionOnUnmanage: {resourceGroups: delete}}
      network:
        spec: spoke-network@1.0.0
        resourceGroup: rg-azvend-live-network
        parameters: {name: vnet-azvend-live, addressPrefix: 10.250.0.0/22}
    agents:
      build:
        resourceGroup: rg-azvend-live-agents
        subnet: ${deployments.network.outputs.agentSubnetId}
        identity: id-azvend-live
        image: ${env.AZVEND_LIVE_IMAGE}
        registry: ${env.AZVEND_LIVE_REGISTRY}
        azureDevOps:
          organization: ${env.AZVEND_LIVE_ORGANIZATION}
          pool: azvend-live
