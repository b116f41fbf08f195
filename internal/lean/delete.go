package lean

import (
	"context"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"
)

const metadataOnly = runtime.ContentTypeProtobuf + ";as=PartialObjectMetadata;g=meta.k8s.io;v=v1"

type coreClient struct{ typedcorev1.CoreV1Interface }

func (c coreClient) Pods(namespace string) typedcorev1.PodInterface {
	return podClient{c.CoreV1Interface.Pods(namespace), c.RESTClient(), namespace}
}

type podClient struct {
	typedcorev1.PodInterface
	rest      rest.Interface
	namespace string
}

// Delete asks for the shortest answer there is. Otherwise the API server would encode
// and send the whole pod, which no caller gets to see.
func (c podClient) Delete(ctx context.Context, name string, options metav1.DeleteOptions) error {
	return c.rest.Delete().UseProtobufAsDefault().SetHeader("Accept", metadataOnly+","+runtime.ContentTypeJSON).
		Namespace(c.namespace).Resource("pods").Name(name).Body(&options).Do(ctx).Error()
}
