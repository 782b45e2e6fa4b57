-- The demo's customization, for its made-up kind Storefront.
local kube = require("kube")

function GetReplicas(storefront)
  local needs = kube.accuratePodRequirements(storefront.spec.pod)
  needs.namespace = storefront.metadata.namespace
  return storefront.spec.tills, needs
end
