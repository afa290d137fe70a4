// Provider is a long-lived plug-in that works again after its host has sent
// Cancel and then Configure. Standard input stands in for the host: type
// "create NAME", "cancel" or "configure".
//
//	go -C examples run ./provider -kubeconfig ~/.kube/config
package main

import (
	"bufio"
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"strings"
	"sync"

	coreclient "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/headway/headway/kube"
)

func main() {
	kubeconfig := flag.String("kubeconfig", "", "the kubeconfig file (required)")
	namespace := flag.String("namespace", "default", "where to create and watch ConfigMaps")
	flag.Parse()
	if err := run(*kubeconfig, *namespace); err != nil {
		fmt.Fprintln(os.Stderr, "provider:", err)
		os.Exit(1)
	}
}

func run(kubeconfig, namespace string) error {
	if kubeconfig == "" {
		return errors.New("-kubeconfig is required")
	}
	cfg, err := clientcmd.BuildConfigFromFlags("", kubeconfig)
	if err != nil {
		return err
	}
	client, err := coreclient.NewForConfig(kube.Wrap(cfg))
	if err != nil {
		return err
	}
	p := &provider{configMaps: client.ConfigMaps(namespace), onAdd: func(name string) { fmt.Println("the informer saw", name) }}

	ctx, stop := context.WithCancel(context.Background())
	defer stop()
	go p.Watch(ctx)

	var creates sync.WaitGroup
	defer creates.Wait()
	input := bufio.NewScanner(os.Stdin)
	for input.Scan() {
		switch command, name, _ := strings.Cut(strings.TrimSpace(input.Text()), " "); command {
		case "create":
			// In the background, so that a "cancel" can stop it.
			creates.Go(func() {
				if err := p.Create(ctx, name); err != nil {
					fmt.Printf("creating %q: %v\n", name, err)
				}
			})
		case "cancel":
			p.Cancel()
		case "configure":
			p.Configure()
		default:
			fmt.Println(`type "create NAME", "cancel" or "configure"`)
		}
	}
	return input.Err()
}
