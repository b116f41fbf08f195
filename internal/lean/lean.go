// Package lean is a client whose pods and nodes lack the large fields that no
// decision reads. They are cut from the protobuf before it is decoded, which is
// where most of the cost of a watch event lies.
//
// A lean object must never be written back: the update would erase what it lacks.
package lean

import (
	"net/http"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/kubernetes/scheme"
	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"
)

// NewClient returns a client whose pods keep their metadata, node, affinity, gates and
// health, and whose nodes keep their metadata, spec, allocatable and conditions. Of a pod's
// managed fields only those of some managers stay. Other kinds are whole, as is
// everything from a server that answers in JSON.
func NewClient(config *rest.Config, transport *http.Client, managers []string) (kubernetes.Interface, error) {
	whole, err := kubernetes.NewForConfigAndClient(config, transport)
	if err != nil {
		return nil, err
	}
	config = rest.CopyConfig(config)
	config.GroupVersion, config.APIPath = &corev1.SchemeGroupVersion, "/api"
	config.NegotiatedSerializer = codecs{rest.CodecFactoryForGeneratedClient(scheme.Scheme, scheme.Codecs).WithoutConversion(), kinds(managers)}
	core, err := rest.RESTClientForConfigAndClient(config, transport)
	if err != nil {
		return nil, err
	}
	return client{whole, coreClient{typedcorev1.New(core)}}, nil
}

type client struct {
	kubernetes.Interface
	core typedcorev1.CoreV1Interface
}

func (c client) CoreV1() typedcorev1.CoreV1Interface { return c.core }

type codecs struct {
	runtime.NegotiatedSerializer
	kinds map[string]*shape
}

func (c codecs) DecoderToVersion(d runtime.Decoder, version runtime.GroupVersioner) runtime.Decoder {
	return decoder{c.NegotiatedSerializer.DecoderToVersion(d, version), c.kinds}
}

// SupportedMediaTypes gives protobuf watches an eventDecoder.
func (c codecs) SupportedMediaTypes() []runtime.SerializerInfo {
	types := slices.Clone(c.NegotiatedSerializer.SupportedMediaTypes())
	for i := range types {
		if types[i].MediaType == runtime.ContentTypeProtobuf {
			stream := *types[i].StreamSerializer
			stream.Serializer = eventDecoder{stream.Serializer}
			types[i].StreamSerializer = &stream
		}
	}
	return types
}

// eventDecoder leaves an event's object in the watch's buffer, where it is decoded
// before the next is read. A copy would be a fifth of all that an update allocates.
type eventDecoder struct{ runtime.Serializer }

func (d eventDecoder) Decode(data []byte, defaults *schema.GroupVersionKind, into runtime.Object) (runtime.Object, *schema.GroupVersionKind, error) {
	const eventType, object, raw = 1, 2, 1
	if event, ok := into.(*metav1.WatchEvent); ok {
		if event.Type, event.Object.Raw = string(find(data, eventType)), find(find(data, object), raw); event.Object.Raw != nil {
			return event, defaults, nil
		}
	}
	return d.Serializer.Decode(data, defaults, into)
}

type decoder struct {
	inner runtime.Decoder
	kinds map[string]*shape
}

// Decode leaves data that cannot be cut to the inner decoder, to read or to report.
func (d decoder) Decode(data []byte, defaults *schema.GroupVersionKind, into runtime.Object) (runtime.Object, *schema.GroupVersionKind, error) {
	if cut, ok := cutObject(data, d.kinds); ok {
		data = cut
	}
	return d.inner.Decode(data, defaults, into)
}

// kinds says what is kept. The numbers are those of k8s.io/api's generated.proto,
// which never change.
func kinds(managers []string) map[string]*shape {
	const (
		metadata, spec, status                   = 1, 2, 3
		managedFields, managerName               = 17, 1
		nodeName, affinity, schedulingGates      = 10, 18, 38
		containerStatuses, initContainerStatuses = 8, 10
		name, state, lastState, ready, restarts  = 1, 2, 3, 4, 5
		allocatable, nodeConditions              = 2, 4
		items                                    = 2
	)
	container := only(name, state, lastState, ready, restarts)
	pod := within(fields{
		metadata: within(fields{managedFields: where(managerName, managers)}),
		spec:     only(nodeName, affinity, schedulingGates),
		status:   within(fields{containerStatuses: container, initContainerStatuses: container}),
	})
	node := within(fields{
		// The annotations stay: one of them ends a streamed list.
		metadata: within(fields{managedFields: nothing}),
		status:   only(allocatable, nodeConditions),
	})
	return map[string]*shape{
		"Pod": pod, "PodList": within(fields{items: pod}),
		"Node": node, "NodeList": within(fields{items: node}),
	}
}
