"""presync's CEL interpreter, beside the real API server's."""

import pytest

from presync.apiserver.cel.interpreter import VERSION, evaluate
from presync.apiserver.cel.values import FailedError, PartialMap, Unknown, UnsupportedCelError
from presync.model.version import KubeVersion
from tests.support.differential.custom import TEXT, crd_with_status, ruled, struct
from tests.support.objects import config_map
from tests.support.policies import binding, in_force, judged_by, policy, refusal
from tests.support.predictions import faults, make, predict, server

DATA = {"mode": "fast", "count": "3", "size": "1Gi", "a.b-c": "é ü", "pad": " 1", "empty": ""}

#: One expression a line, over a ConfigMap with `DATA`.
EXPRESSIONS = r"""
object.data.mode == 'fast' && object.data['a.b-c'].size() == 3
object.data.absent == 'x'
object.data.absent == 'x' || true
false && object.data.absent == 'x'
object.data.absent == 'x' && true
object.data.absent == 'x' ? true : true
has(object.spec.replicas)
has(object.data.mode.deeper)
has(oldObject.data)
oldObject.data.mode == 'fast'
oldObject == null && object != null
oldObject.?data.?mode.orValue('none') == 'none'
object.?spec.template.spec.hasValue()
has(object.?spec.template)
object.data[?'mode'] == optional.of('fast') && object.data[?'x'].or(optional.of('y')).value() == 'y'
object.data.?absent.value() == ''
object.data.mode.orValue('slow') == 'fast'
object.data.?mode.optMap(m, m + '!').value() == 'fast!'
object.data.?empty.optFlatMap(m, optional.ofNonZeroValue(m)).hasValue()
[?object.data.?absent, ?object.data.?mode].size() == 1 && {?'k': object.data.?absent}.size() == 0
object.data.mode > 1
object.data.count == 3
object.data.mode && true
!object.data.mode
'mode' in object.data && !('x' in object.data) && 2 in [1, 2] && dyn(2.0) in [1, 2]
'f' in object.data.mode
object.data.mode.all(c, true)
oldObject.all(c, true)
size(oldObject) == 0
object.data.all(k, k != '') && object.data.exists(k, v, v == 'fast') && object.data.exists_one(k, k == 'pad')
[0, 1].exists(n, 1 / n == 1)
[0, 2].all(n, 1 / n == 1)
[0, 1].all(n, 1 / n == 1)
[0, 1].exists_one(n, 1 / n == 1)
[1, 2, 3].filter(n, n > 1).map(n, n * 2) == [4, 6] && [1, 2].map(n, n > 1, n) == [2]
[5, 6].transformList(i, v, i + v) == [5, 7] && [5, 6].transformMap(i, v, i > 0, v) == {1: 6}
{'a': 'b'}.transformMapEntry(k, v, {v: k}) == {'b': 'a'} && {'a': 1}.transformMap(k, v, v + 1).a == 2
[1, 2][int(object.data.count)] == 0
[1, 2][-1] == 2
[1, 2][?5].hasValue()
-7 / 2 == -3 && -7 % 2 == -1 && 7u / 2u == 3u && 1 + 2 * 3 - -1 == 8 && 0x10 == 16
9223372036854775807 + int(object.data.count) > 0
0u - uint(object.data.count) > 0u
1.0 / 0.0 > 1e308 && 1 < 1.5 && dyn(1) == 1.0 && dyn(true) != 1
dyn(1) + 1.0 == 2.0
int(object.data.pad) == 1
int(object.data.size) == 1
int(2.9) == 2 && double(object.data.count) == 3.0 && string(1.5) + string(2.0) + string(true) == '1.52true'
bool(object.data.mode)
type(object.data) == map && type(object.data.mode) == string && type(1) != type(1u)
'a\tb\x41\101\u00e9' == "a	bAAé" && r'\d' == '\\d' && '''a'b''' == "a'b" && b'é'.size() == 2
object.data.mode.matches('^f.s') && !object.data.mode.matches('^a') && 'a\n'.matches('a$') == false
'a1b22'.findAll('[0-9]*') == ['', '1', '22'] && 'a1b22'.find('[0-9]{2}') == '22'
'a,b,c'.split(',', 2) == ['a', 'b,c'] && 'ab'.split('') == ['a', 'b'] && ''.split(',') == ['']
'Éab'.lowerAscii() == 'Éab' && ' a\n'.trim().upperAscii() == 'A' && 'aaa'.replace('a', 'b', 2) == 'bba'
'abcb'.indexOf('b', 2) == 3 && 'abcb'.lastIndexOf('b', 2) == 1 && 'ab'.charAt(2) == ''
object.data.mode.substring(2, 9) == ''
'%s=%d %%'.format(['a', 1]) == 'a=1 %' && ['a', 'b'].join('-') == 'a-b' && strings.quote('"') == '"\\""'
[1, 2].isSorted() && [1, 2].sum() == 3 && [3, 2].min() == 2 && ['a', 'b', 'a'].lastIndexOf('a') == 2
[1].filter(n, n > 1).max() == 0
sets.contains([1, 2], [2]) && !sets.intersects([1], [2]) && sets.equivalent([1, 1], [1])
[1, 2].first().value() == 1 && optional.unwrap([optional.of(1), optional.none()]) == [1]
quantity(object.data.size).compareTo(quantity('1024Mi')) == 0 && quantity('1k').asInteger() == 1000
quantity(object.data.mode).isInteger()
quantity('500m').add(1).asApproximateFloat() == 1.5 && sign(quantity('-1')) == -1 && !isQuantity('1 Gi')
url('https://Ex.test:80/a b?k=1').getHostname() == 'Ex.test' && url('https://[::1]/').getPort() == ''
isURL('/path') && !isURL('path') && !isURL('https://a:b/') && isURL('https://u:p@a/')
ip('10.0.0.1').isGlobalUnicast() && ip('fe80::1').isLinkLocalUnicast() && ip('ff02::1').isLinkLocalMulticast()
cidr('10.0.0.0/8').containsCIDR('10.1.0.0/16') && string(cidr('10.1.2.3/8').masked()) == '10.0.0.0/8'
isIP('01.2.3.4') || isCIDR('10.0.0.0') || isCIDR('10.0.0.0/08')
semver('v1.02', true).minor() == 2 && semver('1.0.0-a').isLessThan(semver('1.0.0')) && !isSemver('1.0.0-01')
format.dns1123Label().validate(object.data.mode).hasValue()
format.dns1123Label().validate('a-').hasValue() && !format.dns1123LabelPrefix().validate('a-').hasValue()
format.named('labelValue').value().validate('a b') != optional.none() && !format.named('x').hasValue()
!format.date().validate('2024-02-29').hasValue() && format.datetime().validate('2024-02-29').hasValue()
!format.byte().validate('YQ==').hasValue() && format.uuid().validate('a').hasValue()
timestamp('2024-03-01T01:00:00+01:00') - duration('24h') == timestamp('2024-02-29T00:00:00Z')
timestamp('2024-03-03T00:00:00.5Z').getDayOfWeek() == 0 && duration('-1.5h').getMinutes() == -90
duration(object.data.count) > duration('1s')
timestamp(object.data.mode).getFullYear() > 0
""".strip().splitlines()


def test_each_expression_gets_the_servers_result(plane):
    names = {f"cel-{index}": source for index, source in enumerate(EXPRESSIONS)}
    objects = [each for name, source in names.items() for each in (policy(name, source), binding(name))]
    ours, theirs = {}, {}
    with in_force(plane, objects):
        for name, source in names.items():
            obj = judged_by(name, config_map(data=DATA))
            said = refusal(plane, "/api/v1/namespaces/default/configmaps", obj)
            assert not said or f"'{name}' denied" in said
            theirs[source] = "error" if "resulted in error" in said else not said
            try:
                ours[source] = evaluate(
                    source, {"object": obj, "oldObject": None, VERSION: KubeVersion.parse(plane.version)}
                )
            except FailedError:
                ours[source] = "error"
    assert ours == theirs
    assert set(theirs.values()) == {True, False, "error"}


PARTLY_KNOWN = {
    "a": 1,
    "value": Unknown("it"),
    "items": [1, Unknown("it")],
    "unsure": {"a": 1, "key": Unknown("it", present=False)},
    "open": PartialMap({"a": 1}, Unknown("it")),
}


@pytest.mark.parametrize(
    "source",
    [
        "self.value == 1 || self.a == 1",
        "!(self.value == 1 && self.a == 2)",
        "has(self.value) && self.?value.hasValue()",
        "1 in self.items && self.items.exists(n, n == 1) && size(self.items) == 2",
        "self.unsure.exists(k, k == 'a') && self.open.a == 1 && !has(self.unsure.b)",
    ],
)
def test_a_result_that_no_unknown_value_can_change_is_given(source):
    assert evaluate(source, {"self": PARTLY_KNOWN}) is True


@pytest.mark.parametrize(
    "source",
    [
        "self.value != 1",
        "self.absent == 1 || self.value == 1",
        "self.?value.orValue(1) == 1",
        "2 in self.items",
        "self.items == [1, 2]",
        "self.items.all(n, n == 1)",
        "has(self.unsure.key)",
        "size(self.unsure) == 1",
        "self.unsure.all(k, k == 'a')",
        "self.unsure.filter(k, true) == ['a']",
        "'b' in self.open",
        "self.open == {'a': 1}",
    ],
)
def test_a_result_that_rests_on_an_unknown_value_is_neither_an_answer_nor_an_error(source):
    with pytest.raises(UnsupportedCelError, match=r"^it$"):
        evaluate(source, {"self": PARTLY_KNOWN})


def test_an_expression_that_would_run_for_hours_is_given_up():
    with pytest.raises(UnsupportedCelError):
        evaluate("self.all(a, self.all(b, self.all(c, true)))", {"self": list(range(5000))})


def test_an_error_does_not_quote_a_key_that_comes_from_the_data():
    with pytest.raises(FailedError, match=r"^no such key$"):
        evaluate("{'a': true}[self]", {"self": "hunter2"})


@pytest.mark.parametrize(
    ("spec", "refused"),
    [
        ({"start": "2024-01-01T00:00:00Z", "every": "90m", "end": "2024-01-02"}, False),
        ({"start": "2024-01-01T23:00:00Z", "every": "90m", "end": "2024-01-02"}, True),
        ({"start": "2024-01-01T23:00:00+02:00", "every": "90m", "end": "2024-01-02"}, False),
        ({"start": "2024-01-01T00:00:00Z", "every": "2d", "end": "2024-01-02"}, True),
    ],
)
def test_a_rule_over_times_and_durations_is_evaluated(plane, namespace, spec, refused):
    formats = {"start": "date-time", "every": "duration", "end": "date"}
    fields = struct(**{name: TEXT | {"format": each} for name, each in formats.items()})
    crd = crd_with_status("Window", ruled(fields, "self.start + self.every <= self.end"), "times.test")
    window = make("times.test/v1", "Window", spec=spec)
    prediction = predict(window, on=server(live=[crd]))
    assert (faults(prediction), prediction.unchecked) == ([("invalid", "spec")] * refused, ())

    plane.apply([crd])
    plane.kubectl("wait", "--for=condition=Established", "crd/windows.times.test")
    window["metadata"]["namespace"] = namespace
    said = refusal(plane, f"/apis/times.test/v1/namespaces/{namespace}/windows", window)
    assert ("failed rule" in said, bool(said)) == (refused, refused)
