package vmcheck

import (
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"strings"
)

// name matches the name of a resource. None ends in a dot, so none is "..".
const name = `([\pL\pN_.()-]*[\pL\pN_()-])`

var (
	// Some clusters made by Cluster API have four slashes. With two, the path has lost its first.
	vmID = regexp.MustCompile(`^(?i)azure:/{2,4}subscriptions/` + name + `/resourceGroups/` + name +
		`/providers/Microsoft\.Compute(?:/virtualMachineScaleSets/` + name + `)?/virtualMachines/` + name + `$`)
	number = regexp.MustCompile(`^[0-9]+$`)
)

// pathsOf returns each path at which a provider ID's VM may be.
func pathsOf(providerID string) ([]string, error) {
	parts := vmID.FindStringSubmatch(providerID)
	if parts == nil {
		return nil, badID(providerID)
	}
	for i, part := range parts {
		parts[i] = url.PathEscape(part)
	}
	compute := "/subscriptions/" + parts[1] + "/resourceGroups/" + parts[2] + "/providers/Microsoft.Compute"
	set, vm := parts[3], parts[4]
	standalone, inSet := compute+"/virtualMachines/"+vm, compute+"/virtualMachineScaleSets/"+set+"/virtualMachines/"

	// Some IDs end in the VM's name, "<scale set>_<suffix>". A flexible set's VM is
	// read by that name, and a uniform set's by the suffix, which is a number.
	suffix, named := strings.CutPrefix(strings.ToLower(vm), strings.ToLower(set)+"_")
	switch {
	case set == "":
		return []string{standalone}, nil
	case number.MatchString(vm):
		return []string{inSet + vm}, nil
	case named && number.MatchString(suffix):
		return []string{standalone, inSet + suffix}, nil
	case named && suffix != "":
		return []string{standalone}, nil
	default:
		return nil, badID(providerID)
	}
}

func badID(providerID string) error {
	switch scheme, _, found := strings.Cut(strings.TrimSpace(providerID), "://"); {
	case scheme == "" && !found:
		return errors.New("the provider ID is empty")
	case found && !strings.EqualFold(scheme, "azure"):
		return fmt.Errorf("the provider ID %.300q is another cloud's, not Azure's", providerID)
	default:
		return fmt.Errorf("the provider ID %.300q is malformed: want azure:// and the resource ID of a VM", providerID)
	}
}
