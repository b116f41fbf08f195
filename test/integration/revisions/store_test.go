package revisions

import (
	"errors"
	"testing"

	"github.com/google/go-cmp/cmp"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/ptr"

	"github.com/baton-k8s/baton/internal/ownership"
	"github.com/baton-k8s/baton/internal/podtemplate"
	"github.com/baton-k8s/baton/internal/revision"
)

func (f *fixture) trySync(ds *appsv1.DaemonSet, cached []*appsv1.ControllerRevision) (*revision.History, error) {
	return revision.NewStore(f.baton).Sync(f.T.Context(), ds, &podtemplate.Template{Spec: &ds.Spec.Template}, cached)
}

func (f *fixture) sync(ds *appsv1.DaemonSet, cached []*appsv1.ControllerRevision) *revision.History {
	f.T.Helper()
	h, err := f.trySync(ds, cached)
	f.Must(err)
	return h
}

// expectNumbers compares the image and number of every revision of "agent".
func (f *fixture) expectNumbers(want map[int64]string) {
	f.T.Helper()
	got := map[int64]string{}
	for _, object := range f.Revisions("agent") {
		template, err := podtemplate.FromPatch(object.Data.Raw)
		f.Must(err)
		got[object.Revision] += template.Spec.Spec.Containers[0].Image
	}
	if diff := cmp.Diff(want, got); diff != "" {
		f.T.Fatalf("revisions (-want +got):\n%s", diff)
	}
}

func TestRevisionsAreNumberedRightThoughTheCacheShowsNone(t *testing.T) {
	f := newFixture(t)
	first := f.Create(f.DaemonSet("agent").Image("a"))
	a := f.sync(first, nil)
	f.sync(first, nil)
	f.sync(f.SetImage("b"), nil)
	if _, err := f.trySync(first, f.all()); !errors.Is(err, revision.ErrOutdated) {
		t.Errorf("syncing a stale DaemonSet: %v, want ErrOutdated", err)
	}
	f.expectNumbers(map[int64]string{1: "a", 2: "b"})

	f.Kubectl("rollout", "undo", "daemonset/agent")
	ds := f.Get("agent")
	if back := f.sync(ds, nil); back.Target.Hash != a.Target.Hash || back.Target.Generation != 3 {
		t.Errorf("after the rollback the target is %+v; want hash %s at generation 3", back.Target, a.Target.Hash)
	}
	f.expectNumbers(map[int64]string{2: "b", 3: "a"})

	before := f.requests.Load()
	f.sync(ds, f.all())
	if n := f.requests.Load() - before; n != 0 {
		t.Errorf("%d requests with nothing to do", n)
	}
}

func TestATakenNameRaisesTheCollisionCount(t *testing.T) {
	f := newFixture(t)
	ds := f.Create(f.DaemonSet("agent"))
	taken := f.sync(ds, nil).Target.Name
	f.Kubectl("label", "controllerrevision", taken, "app=stranger", "--overwrite")

	next := f.sync(ds, f.all()).Target.Name
	if count := ptr.Deref(f.Get("agent").Status.CollisionCount, 0); next == taken || count != 1 {
		t.Errorf("the new revision is %s, beside %s, with collision count %d", next, taken, count)
	}
	if owners := f.Kubectl("get", "controllerrevision", taken, "--output=jsonpath={.metadata.ownerReferences}"); owners != "" {
		t.Errorf("the relabelled revision still has the owners %s", owners)
	}
}

func TestOrphansAreAdoptedOnlyByADaemonSetThatExists(t *testing.T) {
	f := newFixture(t)
	gone := f.Create(f.DaemonSet("agent").Image("a"))
	name := f.sync(gone, nil).Target.Name
	f.Kubectl("patch", "controllerrevision", name, "--type=merge", `--patch={"metadata":{"ownerReferences":null}}`)
	f.Delete("agent", metav1.DeletePropagationBackground)
	ds := f.Create(f.DaemonSet("agent").Image("b"))

	if _, err := f.trySync(gone, f.all()); !errors.Is(err, ownership.ErrGone) {
		t.Errorf("syncing a deleted DaemonSet: %v, want ErrGone", err)
	}
	f.sync(ds, f.all())
	f.expectNumbers(map[int64]string{1: "a", 2: "b"})
	if adopted := f.Revisions("agent")[0]; !metav1.IsControlledBy(&adopted, ds) {
		t.Errorf("the orphan has the owners %v", adopted.OwnerReferences)
	}
}

func TestAdoptingAndReleasingAPodTouchesNothingElse(t *testing.T) {
	f := newFixture(t)
	ctx, pods := t.Context(), f.Client.CoreV1().Pods(f.Namespace)
	ds, rival := f.Create(f.DaemonSet("agent")), f.Create(f.DaemonSet("rival"))
	bystander := metav1.OwnerReference{APIVersion: "apps/v1", Kind: "DaemonSet", Name: rival.Name, UID: rival.UID}
	pod, err := pods.Create(ctx, &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Name: "p", OwnerReferences: []metav1.OwnerReference{bystander}},
		Spec:       ds.Spec.Template.Spec,
	}, metav1.CreateOptions{})
	f.Must(err)
	expectOwners := func(want ...metav1.OwnerReference) {
		t.Helper()
		now, err := pods.Get(ctx, pod.Name, metav1.GetOptions{})
		f.Must(err)
		if diff := cmp.Diff(want, now.OwnerReferences); diff != "" {
			t.Fatalf("owners (-want +got):\n%s", diff)
		}
	}

	if ownership.AdoptPod(ctx, f.baton, ds, pod.Name, "a-predecessor") == nil {
		t.Error("a pod with another UID was adopted")
	}
	f.Must(ownership.AdoptPod(ctx, f.baton, ds, pod.Name, pod.UID))
	if ownership.AdoptPod(ctx, f.baton, rival, pod.Name, pod.UID) == nil {
		t.Error("a pod with a controller was adopted")
	}
	expectOwners(ownership.ControllerRef(ds), bystander)
	for range 2 {
		f.Must(ownership.ReleasePod(ctx, f.baton, ds, pod.Name, pod.UID))
		expectOwners(bystander)
	}
}

func TestTheStableMarkMovesAndOutlivesTheHistoryLimit(t *testing.T) {
	f := newFixture(t)
	ctx, store := t.Context(), revision.NewStore(f.baton)
	f.Create(f.DaemonSet("agent").With(func(ds *appsv1.DaemonSet) { ds.Spec.RevisionHistoryLimit = ptr.To[int32](0) }))
	for _, image := range []string{"a", "b", "a"} {
		ds := f.SetImage(image)
		history := f.sync(ds, f.all())
		f.Must(store.Mark(ctx, history, revision.Mark{On: history.Target}))
		if h := f.sync(ds, f.all()); h.Stable != h.Target {
			t.Fatalf("after marking %s, Stable is %+v", image, h.Stable)
		}
	}
	used := f.sync(f.SetImage("used"), f.all()).Target.Hash
	ds := f.SetImage("d")
	f.Must(store.Prune(ctx, ds, f.sync(ds, f.all()), sets.New(string(used))))
	f.expectNumbers(map[int64]string{3: "a", 4: "used", 5: "d"})
}

func TestAStaleHistoryDoesNotPruneWhatWasRolledBackTo(t *testing.T) {
	f := newFixture(t)
	f.sync(f.Create(f.DaemonSet("agent").Image("a").With(func(ds *appsv1.DaemonSet) { ds.Spec.RevisionHistoryLimit = ptr.To[int32](0) })), nil)
	ds := f.SetImage("b")
	stale := f.sync(ds, nil)
	f.sync(f.SetImage("a"), nil)
	f.Must(revision.NewStore(f.baton).Prune(t.Context(), ds, stale, nil))
	f.expectNumbers(map[int64]string{2: "b", 3: "a"})
}
