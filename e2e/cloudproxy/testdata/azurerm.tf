terraform {
  required_providers {
    azurerm = { source = "hashicorp/azurerm" }
  }
}

provider "azurerm" {
  features {}
  resource_provider_registrations = "none"
}

variable "reads" { type = number }

data "azurerm_resource_group" "each" {
  count = var.reads
  name  = "group-${count.index}"
}
