package plan

import (
	"slices"
	"testing"
)

// happening is an event as a failed simulation prints it.
type happening struct {
	name string
	a, b int
}

// These histories are too rare for the few hundred that every run draws.
func TestRareHistoriesKeepEveryPromise(t *testing.T) {
	for name, tc := range map[string]struct {
		history
		happenings []happening
	}{
		"a node is picked as a canary while its refit holds the fallback slot": {
			history{Genre: &healthyRelease, Nodes: make([]int, 7), Policy: 166779, Detail: 94550, First: port1, Second: v1},
			[]happening{
				{"all probes fail for a moment", 8, 233}, {"cordon, drain or uncordon a node", 205, 326}, {"move all nodes to another pool", 353, 342},
				{"round", 220, 56}, {"cordon, drain or uncordon a node", 224, 190}, {"pass time well", 257, 267},
			},
		},
		"a restart comes while a canary's refit has deleted its pod": {
			history{Genre: &healthyRelease, Nodes: []int{0, 0}, Policy: 247535, Detail: 895590, First: "v1", Second: "v1"},
			[]happening{
				{"pass time well", 313, 78}, {"move all nodes to another pool", 3, 128}, {"show nodes", 151, 305}, {"report", 77, 59},
				{"all probes fail for a moment", 230, 229}, {"reply", 233, 64}, {"restart", 322, 111}, {"pass time well", 126, 183},
			},
		},
		"a restart comes after a node in a refit's surge has got its labels back": {
			history{Genre: &healthyRelease, Nodes: []int{0, 0, 0, 0}, Detail: 895590, First: "v3", Second: "v1"},
			[]happening{
				{"all probes fail for a moment", 330, 150}, {"show settings", 84, 239}, {"move a node to another pool", 71, 272}, {"show the permit", 38, 210},
				{"think", 210, 25}, {"round", 304, 36}, {"move all nodes to another pool", 344, 252}, {"report", 77, 59},
				{"round", 284, 318}, {"move a node to another pool", 120, 48}, {"restart", 286, 114}, {"think", 174, 212},
				{"reply", 240, 239}, {"round", 80, 118}, {"round", 108, 158},
			},
		},
		"a restart comes between the pods of a refit, after the release is over": {
			history{Genre: &healthyRelease, Nodes: []int{0, 0}, Policy: 247535, First: "v1", Second: "v1"},
			[]happening{
				{"pass time well", 60, 163}, {"move all nodes to another pool", 168, 238}, {"round", 328, 9}, {"all probes fail for a moment", 66, 40},
				{"restart", 130, 74}, {"check the ConfigMaps", 143, 298}, {"report", 175, 65},
			},
		},
		"a pinned pod that is not yet seen as bound goes, and another stays": {
			history{Genre: &healthyRelease, Nodes: []int{0, 0, 0, 0, 0, 33038, 742605}, Policy: 283650, Detail: 311239, Strategy: 648055, Choice: 140416, First: "v3", Second: "flaky"},
			[]happening{
				{"move a node to another pool", 112, 31}, {"pass time well", 200, 221}, {"move all nodes to another pool", 4, 116}, {"round", 213, 229},
				{"show pods", 322, 261}, {"move all nodes to another pool", 177, 165}, {"show nodes", 151, 305}, {"think", 59, 167},
			},
		},
		"a release is halted while a preview's refit hands over": {
			history{Genre: &stagedRelease, Nodes: []int{0, 0, 0, 0, 0, 0, 247535}, Policy: 711759, Detail: 46943, Strategy: 572776, Choice: 314136, First: "v3", Second: "v1"},
			[]happening{
				{"edit template", 230, 180}, {"move all nodes to another pool", 161, 190}, {"round", 52, 235}, {"let the deadline pass", 39, 332},
			},
		},
		"a restart comes while a member of the share has no pod": {
			history{Genre: &anyPermit, Nodes: []int{0, 0, 0}, Policy: 648055, Choice: 778720, First: "v1", Second: "v1"},
			[]happening{
				{"edit template", 217, 317}, {"round", 151, 305}, {"all probes fail for a moment", 77, 59}, {"restart", 27, 39},
				{"round", 151, 305},
			},
		},
		"a fix without labels turns unready just before a restart": {
			history{Genre: &anyPermit, Nodes: []int{0, 0, 0}, Detail: 648055, Strategy: 648055, First: "v1", Second: "v1"},
			[]happening{
				{"admission strips labels", 336, 77}, {"edit template", 224, 190}, {"all probes fail for a moment", 77, 59}, {"evict pod", 302, 192},
				{"taint node", 178, 98}, {"round", 151, 305}, {"edit template", 303, 118}, {"node down or up", 307, 280},
				{"edit template", 224, 190}, {"think", 122, 171}, {"think", 157, 295}, {"answer all unseen", 140, 99},
				{"round", 31, 278}, {"all nodes go down or return", 325, 115}, {"pass time well", 71, 41}, {"all probes fail for a moment", 77, 59},
				{"start or stop a second controller", 8, 323}, {"round", 151, 305}, {"relabel pod", 293, 4}, {"edit policy", 210, 327},
				{"restart", 27, 39}, {"pass time well", 100, 60},
			},
		},
		"a refit's pod is unbound while the pins are unknown": {
			history{Genre: &stagedRelease, Nodes: []int{0, 0, 0, 0, 0, 0, 648055}, Policy: 856219, Detail: 648055, Strategy: 114731, Choice: 132731, First: "v3", Second: "also-broken"},
			[]happening{
				{"edit policy", 353, 39}, {"round", 201, 267}, {"show the permit", 136, 206}, {"answer all unseen", 320, 36},
				{"edit template", 224, 190}, {"round", 201, 267}, {"move a node to another pool", 336, 77}, {"all nodes go down or return", 150, 284},
				{"undo", 85, 174}, {"node fills or empties", 350, 270}, {"edit template", 224, 190}, {"let the release run", 184, 201},
				{"delete or replace the DaemonRollout", 100, 152}, {"let the release run", 86, 52},
			},
		},
		"a refit's surge is taken back, and then all probes fail": {
			history{Genre: &healthyRelease, Nodes: []int{0, 0, 0, 0}, Detail: 742605, First: "v3", Second: "v1"},
			[]happening{
				{"move a node to another pool", 95, 243}, {"round", 215, 173}, {"move a node to another pool", 336, 77}, {"move a node to another pool", 87, 255},
				{"restart", 286, 114}, {"all probes fail for a moment", 66, 40}, {"report", 77, 59},
			},
		},
		"a node that crashes on the stable revision is refitted and then picked": {
			history{Genre: &stagedRelease, Nodes: []int{0, 0}, First: "port1", Second: "v1"},
			[]happening{
				{"node sickens or heals", 59, 119}, {"move a node to another pool", 345, 62}, {"let the release run", 24, 138},
			},
		},
		"a node shuts down in its turn, and is relabelled before a restart": {
			history{Genre: &anyPermit, Nodes: []int{0, 130664, 0, 0, 0}, Detail: 684170, First: "v1", Second: "flaky"},
			[]happening{
				{"round", 151, 305}, {"add node", 267, 221}, {"store a mark", 6, 302}, {"pass time", 57, 148},
				{"think", 264, 75}, {"edit template", 290, 231}, {"store a mark", 61, 86}, {"run the pullers", 100, 314},
				{"reply", 151, 218}, {"round", 124, 132}, {"show pods", 240, 268}, {"reply", 7, 187},
				{"pass time", 310, 137}, {"answer all unseen", 134, 47}, {"edit permit", 59, 167}, {"reply", 58, 196},
				{"think", 194, 63}, {"a webhook on revisions goes down or returns", 288, 354}, {"round", 217, 346}, {"cordon, drain or uncordon a node", 256, 285},
				{"lose a request", 46, 177}, {"round", 255, 63}, {"node shuts down", 247, 194}, {"round", 303, 134},
				{"round", 355, 96}, {"move all nodes to another pool", 83, 229}, {"round", 151, 305}, {"restart", 144, 269},
				{"think", 223, 106}, {"pass time", 328, 290}, {"think", 77, 2},
			},
		},
		"a node in its turn gets the stable revision during a hold, and another's pod crashes": {
			history{Genre: &anyPermit, Nodes: []int{0, 0}, Policy: 1026255, Detail: 247535, Strategy: 990140, First: "v1", Second: "v1"},
			[]happening{
				{"edit template", 224, 190}, {"pass time well", 51, 162}, {"round", 63, 122}, {"round", 151, 305}, {"restart", 83, 355},
				{"answer all unseen", 23, 236}, {"all nodes go down or return", 285, 151}, {"all nodes go down or return", 325, 115},
				{"round", 151, 305}, {"crash pod", 19, 194}, {"round", 139, 343}, {"check the ConfigMaps", 317, 145},
			},
		},
		"a node that had the target before the canary is refitted": {
			history{Genre: &anyPermit, Nodes: []int{0, 0, 0}, First: "v1", Second: "zoned"},
			[]happening{
				{"round", 151, 305}, {"round", 151, 305}, {"edit template", 217, 115}, {"round", 151, 305}, {"edit template", 224, 190},
				{"edit template", 112, 217}, {"answer all unseen", 286, 114}, {"edit permit", 296, 210}, {"move a node to another pool", 190, 306},
				{"pass time well", 292, 208},
			},
		},
		"the stable pod that a node gets in its turn crashes": {
			history{Genre: &anyPermit, Nodes: []int{114024, 0, 0}, Policy: 0, Detail: 247535, Strategy: 94550, Choice: 571478, First: "v3", Second: "port2"},
			[]happening{
				{"edit template", 224, 190}, {"round", 151, 305}, {"edit permit", 66, 40}, {"move all nodes to another pool", 297, 259},
				{"round", 151, 305}, {"node shuts down", 108, 158}, {"node sickens or heals", 357, 185}, {"round", 139, 343},
				{"all nodes go down or return", 325, 115}, {"round", 217, 346}, {"move all nodes to another pool", 129, 150}, {"pass time well", 267, 252},
				{"pass time well", 23, 131},
			},
		},
		"probes fail just after a restart, and every node needs a refit": {
			history{Genre: &healthyRelease, Nodes: []int{0, 0, 0, 214315, 6346}, Policy: 811578, Detail: 648055, Strategy: 400520, Choice: 247535, First: "v1", Second: "mistyped"},
			[]happening{
				{"pass time well", 299, 36}, {"pass time well", 252, 217}, {"move a node to another pool", 266, 6}, {"round", 221, 44},
				{"restart", 286, 114}, {"all probes fail for a moment", 329, 145}, {"move all nodes to another pool", 151, 144},
			},
		},
		"the only canary had no pod to lose, and goes down": {
			history{Genre: &stagedRelease, Nodes: []int{0, 0, 0}, Policy: 0, Detail: 0, Strategy: 0, Choice: 895590, First: "v1", Second: "flaky"},
			[]happening{
				{"answer all unseen", 151, 305}, {"answer all unseen", 151, 305}, {"delete revisions", 325, 86}, {"restart", 150, 258},
				{"node shuts down", 152, 282}, {"let the deadline pass", 348, 276},
			},
		},
		"a restart comes when the last old pods are deleted, and then every node needs a refit": {
			history{Genre: &healthyRelease, Nodes: []int{895590, 772253, 778720, 895590, 531185, 0, 1016702}, Policy: 94550, Detail: 94550, Strategy: 504920, Choice: 755805, First: "v3", Second: "flaky"},
			[]happening{
				{"round", 156, 77}, {"round", 213, 229}, {"think", 64, 12}, {"move all nodes to another pool", 3, 128},
				{"pass time well", 256, 333}, {"pass time well", 275, 124}, {"restart", 217, 259}, {"all probes fail for a moment", 125, 274},
				{"move all nodes to another pool", 4, 116}, {"round", 33, 104},
			},
		},
		"a sick node is picked as a canary before its refit has come good": {
			history{Genre: &anyPermit, Nodes: []int{0, 0}, Strategy: 648055, First: "v3", Second: "v1"},
			[]happening{
				{"edit permit", 172, 339}, {"edit policy", 75, 54}, {"node sickens or heals", 167, 259}, {"start or stop a second controller", 271, 196},
				{"round", 151, 305}, {"move a node to another pool", 355, 113}, {"edit permit", 66, 40}, {"round", 151, 305}, {"round", 151, 305},
				{"all probes fail for a moment", 77, 59}, {"move a node to another pool", 190, 306}, {"round", 133, 80}, {"answer all unseen", 127, 93},
			},
		},
		"a label changes back during a fallback, while probes fail": {
			history{Genre: &healthyRelease, Nodes: []int{0, 0, 0, 0}, Policy: 837155, Detail: 648055, Strategy: 0, Choice: 0, First: "port1", Second: "v1"},
			[]happening{
				{"move a node to another pool", 56, 73}, {"round", 213, 229}, {"report", 73, 292}, {"cordon, drain or uncordon a node", 224, 190},
				{"round", 325, 115}, {"think", 145, 53}, {"answer all unseen", 224, 294}, {"round", 179, 229},
				{"report", 12, 292}, {"lose a request", 77, 127}, {"reply", 263, 191}, {"restart", 286, 114},
				{"store a mark", 178, 201}, {"round", 215, 328}, {"move all nodes to another pool", 196, 40}, {"cordon, drain or uncordon a node", 9, 194},
				{"show nodes", 151, 305}, {"run all pods", 66, 314}, {"round", 163, 237}, {"round", 44, 30},
				{"move all nodes to another pool", 235, 258}, {"think", 350, 311}, {"all probes fail for a moment", 325, 113}, {"reply", 348, 38},
				{"restart", 286, 114}, {"pass time well", 88, 184},
			},
		},
		"a node is refitted in a turn that began under another policy": {
			history{Genre: &anyPermit, Nodes: []int{0, 0, 0, 0, 0, 648055, 0}, Policy: 648055, Detail: 247535, Strategy: 0, Choice: 0, First: "v1", Second: "flaky"},
			[]happening{
				{"show settings", 248, 277}, {"crash pod", 206, 144}, {"round", 151, 305}, {"edit policy", 321, 263},
				{"round", 151, 305}, {"round", 151, 305}, {"move all nodes to another pool", 96, 302}, {"round", 27, 10},
				{"restart", 86, 206}, {"answer all unseen", 74, 65},
			},
		},
		"a pod fails in its turn and needs a refit, but its adoption is refused": {
			history{Genre: &anyPermit, Nodes: []int{0, 0, 0, 0, 0}, Policy: 0, Detail: 319764, Strategy: 0, Choice: 0, First: "v1", Second: "flaky"},
			[]happening{
				{"remove node", 346, 117}, {"pass time well", 228, 307}, {"move a node to another pool", 256, 347}, {"recreate the DaemonSet with its orphans", 345, 223},
				{"show pods", 154, 274}, {"answer all unseen", 286, 114}, {"execute", 213, 229}, {"show nodes", 274, 62},
				{"answer all unseen", 43, 250},
			},
		},
		"a restart forgets that a broken node's pod was Ready for a moment": {
			history{Genre: &anyPermit, Nodes: []int{0, 0}, Policy: 648055, Detail: 0, Strategy: 0, Choice: 0, First: "v1", Second: "flaky"},
			[]happening{
				{"crash pod", 25, 80}, {"pass time well", 346, 165}, {"restart", 211, 79}, {"move all nodes to another pool", 287, 56},
				{"pass time well", 161, 289},
			},
		},
		"another controller wins a fixed name, and admission strips that pod's labels": {
			history{Genre: &anyPermit, Nodes: []int{0, 0, 0, 0}, Policy: 648055, Detail: 648055, Strategy: 0, Choice: 0, First: "v3", Second: "v1"},
			[]happening{
				{"node sickens or heals", 252, 201}, {"taint node", 239, 273}, {"edit template", 131, 348}, {"choose other nodes", 236, 167},
				{"start or stop a second controller", 147, 113}, {"move a node to another pool", 320, 318}, {"pass time well", 316, 309}, {"add node", 241, 328},
				{"admission strips labels", 336, 77}, {"node sickens or heals", 182, 54}, {"edit template", 224, 190}, {"pass time well", 233, 316},
				{"taint node", 44, 30}, {"round", 335, 134}, {"think", 128, 22}, {"round", 151, 305},
				{"pass time well", 140, 321}, {"round", 152, 56}, {"edit permit", 282, 311}, {"answer all unseen", 70, 157},
				{"round", 335, 225}, {"round", 244, 327}, {"answer all unseen", 286, 114}, {"round", 151, 305},
				{"pass time", 357, 249}, {"pass time well", 257, 251},
			},
		},
		"a restart forgets a moment of readiness while two nodes need a refit": {
			history{Genre: &anyPermit, Nodes: []int{0, 0}, Policy: 510654, Detail: 36114, Strategy: 1017011, Choice: 0, First: "v3", Second: "zoned"},
			[]happening{
				{"delete and create the DaemonSet", 252, 127}, {"add node", 329, 209}, {"round", 283, 26}, {"edit template", 290, 231},
				{"pass time well", 313, 8}, {"move all nodes to another pool", 248, 325}, {"restart", 307, 28}, {"pass time well", 333, 291},
			},
		},
		"a node in its turn is trimmed from the share": {
			history{Genre: &anyPermit, Nodes: []int{0, 0, 0}, Policy: 648055, Choice: 495070, First: "v3", Second: "v1"},
			[]happening{
				{"round", 151, 305}, {"remove node", 313, 154}, {"pass time well", 70, 286},
			},
		},
		"a broken node is refitted twice in an ordered update": {
			history{Genre: &healthyRelease, Nodes: []int{0, 0, 0, 0, 0}, Policy: 247535, Detail: 0, Strategy: 247535, Choice: 247535, First: "v1", Second: "v1"},
			[]happening{
				{"hold or free a node", 279, 38}, {"move a node to another pool", 255, 318}, {"pass time well", 333, 24}, {"move all nodes to another pool", 39, 228},
				{"round", 213, 229}, {"round", 213, 229}, {"move all nodes to another pool", 3, 128}, {"report", 252, 97},
			},
		},
		"the create of a stable pod is lost on a node that still has its puller": {
			history{Genre: &healthyRelease, Nodes: []int{0, 0}, Policy: 895590, Detail: 648055, First: "v1", Second: "v1"},
			[]happening{
				{"round", 213, 229}, {"round", 213, 229}, {"restart", 286, 114}, {"report", 77, 59}, {"lose a request", 291, 202}, {"pass time well", 294, 348},
			},
		},
		"the only node of a step is broken, and has pulled before a restart": {
			history{Genre: &stagedRelease, Nodes: []int{0, 0}, Detail: 648055, Strategy: 581094, Choice: 495070, First: "v1", Second: "flaky"},
			[]happening{
				{"mounts fail or work", 97, 197}, {"choose other nodes", 33, 212}, {"let the release run", 275, 153}, {"delete revisions", 77, 59},
				{"restart", 39, 332}, {"let the deadline pass", 302, 192},
			},
		},
		"a release is halted while the kubelet refuses a fallback's pod": {
			history{Genre: &stagedRelease, Nodes: []int{0, 0, 355879, 0}, Policy: 641542, Detail: 414314, Strategy: 895590, First: "v1", Second: "v1"},
			[]happening{
				{"edit template", 298, 137}, {"let the release run", 275, 153}, {"request", 4, 116}, {"sync the DaemonRollout", 190, 306},
				{"edit template", 275, 124}, {"node down or up", 244, 327}, {"let the release run", 252, 13},
			},
		},
		"a node joins under a full quota during a preview": {
			history{Genre: &anyPermit, Nodes: []int{0, 0}, First: "v3", Second: "v1"},
			[]happening{{"edit permit", 349, 183}, {"a node joins under a full quota", 194, 235}},
		},
		"a canary is down, and its labels change": {
			history{Genre: &stagedRelease, Nodes: []int{0, 0}, Detail: 247535, First: "v1", Second: "also-broken"},
			[]happening{
				{"crash pod", 66, 40}, {"let the release run", 59, 248}, {"node down or up", 203, 99},
				{"move a node to another pool", 95, 133}, {"let the deadline pass", 8, 233},
			},
		},
		"a restart is what shows that a node of the last template is down": {
			history{Genre: &anyPermit, Nodes: []int{0, 0, 225214}, First: "v3", Second: "v1"},
			[]happening{
				{"taint node", 211, 338}, {"pass time well", 123, 85}, {"node down or up", 33, 64}, {"edit template", 286, 114},
				{"show pods", 151, 305}, {"show settings", 325, 115}, {"restart", 309, 346}, {"pass time well", 121, 173},
			},
		},
		"a refit goes on after a restart, beside a misfit that is stopping": {
			history{Genre: &stagedRelease, Nodes: []int{0, 0}, Policy: 648055, First: "draining", Second: "zoned"},
			[]happening{
				{"let the release run", 240, 59}, {"node sickens or heals", 240, 268}, {"edit policy", 72, 79}, {"restore an earlier template", 190, 306},
				{"show settings", 151, 305}, {"restore an earlier template", 190, 306}, {"let the release run", 204, 25}, {"restore an earlier template", 12, 350},
				{"move all nodes to another pool", 192, 5}, {"round", 166, 23}, {"restart", 120, 119}, {"round", 314, 159},
			},
		},
		"several canaries are due at once on nodes that were found drained long ago": {
			history{Genre: &healthyRelease, Nodes: []int{0, 0, 0}, Policy: 0, Detail: 94550, Strategy: 648055, Choice: 675644, First: "v1", Second: "v1"},
			[]happening{
				{"cordon, drain or uncordon a node", 126, 318}, {"cordon, drain or uncordon a node", 224, 190},
			},
		},
	} {
		t.Run(name, func(t *testing.T) {
			for _, h := range tc.happenings {
				i := slices.IndexFunc(tc.Genre.moves, func(m move) bool { return m.name == h.name })
				tc.Events = append(tc.Events, event{&tc.Genre.moves[i], h.a, h.b})
			}
			play(t, tc.history, sabotage{})
		})
	}
}
