terraform {
  required_providers {
    aws = { source = "hashicorp/aws" }
  }
}

variable "reads" { type = number }

# Each takes three calls: two for the zone, and one for its tags.
data "aws_route53_zone" "each" {
  count   = var.reads / 3
  zone_id = "Z${count.index}"
}

resource "aws_route53_delegation_set" "one" {}
