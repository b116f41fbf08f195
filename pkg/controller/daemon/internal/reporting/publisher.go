package reporting

import (
	"context"
	"encoding/json"
	"fmt"
	"time"

	"golang.org/x/time/rate"
	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/clock"

	"github.com/baton-k8s/baton/internal/claim"
	"github.com/baton-k8s/baton/internal/revision"
	"github.com/baton-k8s/baton/internal/troubles"
	"github.com/baton-k8s/baton/pkg/apis"
	"github.com/baton-k8s/baton/pkg/controller/daemon/internal/apierror"
	"github.com/baton-k8s/baton/pkg/controller/daemon/internal/inbox"
	"github.com/baton-k8s/baton/pkg/controller/daemon/internal/metrics"
	"github.com/baton-k8s/baton/pkg/controller/daemon/plan"
	"github.com/baton-k8s/baton/staging/wellknown"
)

const (
	// bytesPerInterval spaces out large records further, since etcd keeps every version.
	bytesPerInterval = 16 << 10
	// publishRetry spaces out writes that fail.
	publishRetry = 5 * time.Second
)

// RevisionClient is the ControllerRevision client of a namespace.
type RevisionClient interface {
	Patch(ctx context.Context, name string, kind types.PatchType, data []byte, options metav1.PatchOptions, subresources ...string) (*appsv1.ControllerRevision, error)
}

// Objects is what the watch shows of a namespace.
type Objects interface {
	RevisionsIn(namespace string) []*appsv1.ControllerRevision
}

// PublisherConfig is what a Publisher needs.
type PublisherConfig struct {
	Manage  apis.ManageMode
	Client  RevisionClient
	Objects Objects
	Fleet   Fleet
	// Slots is that of the Reporter.
	Slots *rate.Limiter
	Inbox *inbox.Inbox
	// Bound limits each write.
	Bound inbox.Bound
	Clock clock.PassiveClock
}

// Publisher keeps on the target's ControllerRevision what the plugin cannot find out
// for itself, and takes it off the other revisions. Nothing waits for its writes,
// and the controller never reads them.
type Publisher struct {
	config PublisherConfig
	call   *inbox.Call
	slot   slot
	// history and wasTroubled are as at the last call. stale is true if the objects
	// have to be looked at again, which is not done before next.
	history            *revision.History
	wasTroubled, stale bool
	next               time.Time
	// written is the answer to the last write, which the watch may not have brought yet.
	written *appsv1.ControllerRevision
}

// NewPublisher returns a Publisher that has looked at nothing.
func NewPublisher(config PublisherConfig) *Publisher {
	return &Publisher{config: config, call: config.Inbox.NewCall(config.Bound)}
}

// Publish starts a write if one is due, and returns when to call again, or zero.
func (p *Publisher) Publish(ds *appsv1.DaemonSet, history *revision.History, summary plan.Summary) time.Time {
	troubled := summary.Troubled > 0
	p.stale = p.stale || troubled || p.wasTroubled || history != p.history
	p.history, p.wasTroubled = history, troubled
	now := p.config.Clock.Now()
	switch {
	case !p.stale || p.call.Running():
		return time.Time{}
	case now.Before(p.next):
		return p.next
	case troubled:
		p.next = now.Add(statusInterval)
	}

	object, patch, err := p.nextWrite(ds, now)
	if err != nil {
		apierror.Log(p.config.Inbox.Context(), err)
	}
	if object == nil {
		p.stale = false
		p.slot.stopWaiting()
		return time.Time{}
	}
	if at := p.slot.await(p.config.Slots, now); !at.IsZero() {
		p.next = at
		return at
	}
	p.slot.stopWaiting()
	p.write(object.Name, patch)
	return time.Time{}
}

// nextWrite returns an object that says something else than it should, the target's
// first, and the patch for it.
func (p *Publisher) nextWrite(ds *appsv1.DaemonSet, now time.Time) (*appsv1.ControllerRevision, []byte, error) {
	record, err := troubles.Encode(ds, p.config.Fleet.Troubles(now))
	if err != nil {
		return nil, nil, err
	}
	objects := p.config.Objects.RevisionsIn(ds.Namespace)
	onTarget := map[string]string{wellknown.AnnotationTroubles: record}
	if p.config.Manage == apis.ManageAll && claim.Find(ds, objects) != nil {
		// Otherwise a claim means that the DaemonSet can be handed back.
		onTarget[wellknown.AnnotationManagerMode] = string(apis.ManageAll)
	}

	var found *appsv1.ControllerRevision
	var edit map[string]*string
	for _, object := range objects {
		if !metav1.IsControlledBy(object, ds) {
			continue
		}
		if p.written != nil && p.written.UID == object.UID && isNewer(p.written, object) {
			object = p.written
		}
		var want map[string]string
		if object.Name == p.history.Target.Name {
			want = onTarget
		}
		if e := editTowards(object.Annotations, want); len(e) > 0 && (found == nil || want != nil) {
			found, edit = object, e
		}
	}
	if found == nil {
		return nil, nil, nil
	}
	patch, err := json.Marshal(map[string]any{"metadata": map[string]any{"uid": found.UID, "annotations": edit}})
	if err != nil {
		return nil, nil, err
	}
	return found, patch, nil
}

// editTowards has nil for an annotation to remove.
func editTowards(have, want map[string]string) map[string]*string {
	edit := map[string]*string{}
	for _, key := range revision.ForThePlugin() {
		switch value := want[key]; value {
		case have[key]:
		case "":
			edit[key] = nil
		default:
			edit[key] = &value
		}
	}
	return edit
}

func (p *Publisher) write(name string, patch []byte) {
	var written *appsv1.ControllerRevision
	p.call.Start(func(ctx context.Context) (err error) {
		written, err = p.config.Client.Patch(ctx, name, types.MergePatchType, patch, metav1.PatchOptions{})
		return err
	}, func(err error, now time.Time) {
		if err == nil {
			written.ManagedFields, written.Data.Raw = nil, nil
			p.written, p.next = written, now.Add(statusInterval*time.Duration(1+len(patch)/bytesPerInterval))
			return
		}
		p.next = now.Add(publishRetry)
		if !isSuperseded(err) {
			metrics.CountWriteError(metrics.OperationRevision, err)
			apierror.Log(p.config.Inbox.Context(), fmt.Errorf("recording the blocked nodes on ControllerRevision %s: %w", name, err))
		}
	})
}
