# Raise kubernetes_version, and one apply leaves the control plane and every pool on it.

terraform {
  required_version = ">= 1.5"

  required_providers {
    azurerm = {
      source  = "hashicorp/azurerm"
      version = "~> 4.0"
    }
  }
}

provider "azurerm" {
  features {}
}

variable "kubernetes_version" {
  description = "For the control plane and, through the module, for its pools."
  type        = string
  default     = "1.33.9"
}

resource "azurerm_resource_group" "this" {
  name     = "tfhelp-example"
  location = "westeurope"
}

resource "azurerm_kubernetes_cluster" "this" {
  name                = "example"
  resource_group_name = azurerm_resource_group.this.name
  location            = azurerm_resource_group.this.location
  dns_prefix          = "example"
  kubernetes_version  = var.kubernetes_version

  # No orchestrator_version on any pool: the module moves them, and a pinned one would plan a downgrade.
  default_node_pool {
    name       = "system"
    vm_size    = "Standard_D2s_v5"
    node_count = 1

    upgrade_settings {
      max_surge = "10%"
    }
  }

  identity {
    type = "SystemAssigned"
  }
}

resource "azurerm_kubernetes_cluster_node_pool" "main" {
  name                  = "main"
  kubernetes_cluster_id = azurerm_kubernetes_cluster.this.id
  vm_size               = "Standard_D2s_v5"
  node_count            = 1

  upgrade_settings {
    max_surge = "10%"
  }
}

module "pools" {
  source = "../../terraform-modules/aks-upgrade"

  kubernetes_cluster_id = azurerm_kubernetes_cluster.this.id
  all_pools             = true

  # Not current_kubernetes_version, which still has its old value in the plan that raises the version.
  kubernetes_node_version = azurerm_kubernetes_cluster.this.kubernetes_version

  depends_on = [azurerm_kubernetes_cluster_node_pool.main]
}
