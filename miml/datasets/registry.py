"""The data sets that can be loaded by name."""

from collections.abc import Callable
from typing import NamedTuple

from miml.datasets.benchmarks import read_classic, read_sentences, read_zipped_proteins
from miml.datasets.download import File, locate
from miml.datasets.generated import digit_bags
from miml.io.arff import read_mulan
from miml.io.dataset import Dataset
from miml.io.matlab import read_matlab
from miml.io.proteins import read_proteins
from miml.utils.validation import check_choice


class UsualProtocol(NamedTuple):
    """How the literature tests on a data set.

    That is by random splits if there is a ``test_size``, by the makers' split if there is an
    ``n_train``, and otherwise by folds, ``repeats`` times over. In random splits, a share
    ``known`` of the training labels is shown.
    """

    n_splits: int
    test_size: float | None = None
    n_train: int | None = None
    repeats: int = 1
    known: float = 1.0


TEN_FOLDS = UsualProtocol(10)


class Entry(NamedTuple):
    """What is known of a data set without its files.

    ``checksum`` is that of the loaded arrays, by which stored results are found.
    """

    read: Callable[..., Dataset]
    checksum: str
    files: tuple[File, ...]
    holds_bags: bool
    protocol: UsualProtocol = TEN_FOLDS
    is_sparse: bool = False


_GITHUB = "https://raw.githubusercontent.com"
_LAMDA = f"{_GITHUB}/sandgh/mtp_stage1/11a94301b076edccf9715715eee0108e7800b8e6/emnlp_2016/M3MIML"
_PROTEINS = f"{_GITHUB}/njuptml/MIMLAL-R/37cd4b8fb7d7bcf97956f1e2af110a4dff615a92/data"
_BIRDS = f"{_GITHUB}/kdis-lab/MIML/f0e7525becd11e7d3c3d9f5893f06ab11e2063d5/dist/data"
_MULAN = f"{_GITHUB}/tsoumakas/mulan/43f6389095ad71984264db4387a8074b22bc7d4a/data/multi-label"
_MLTM = f"{_GITHUB}/hsoleimani/MLTM/355c469a814b50618a31bdbdd550ccdad8ed543b/Data"
_RGMIL = f"{_GITHUB}/LMBDA-design/RGMIL/61ee3bbafc4a6f72206ea75a29cff58399fe74b7/datasets/Benchmark"
_SPMLD = f"{_GITHUB}/amjadseyedi/SPMLD/a31fc037b7b2ddc9e25ba7a8fc9c9be2ee30a0eb/dt"


def _mulan(name: str, checksum: str, *sha256: str, protocol: UsualProtocol = TEN_FOLDS) -> Entry:
    """A data set of Mulan's. ``sha256`` is for its label list, training rows and test rows."""
    paths = [f"{name}/{name}{ending}" for ending in (".xml", "-train.arff", "-test.arff")]
    files = [
        File(path, digest, f"{_MULAN}/{path}") for path, digest in zip(paths, sha256, strict=True)
    ]
    return Entry(read_mulan, checksum, tuple(files), holds_bags=False, protocol=protocol)


def _sentences(folder: str, checksum: str, n_train: int, sha256: dict[str, str]) -> Entry:
    """A data set of Soleimani & Miller's. ``sha256`` has an entry for each file's name."""
    files = [
        File(f"{folder.lower()}_sentences/{name}", digest, f"{_MLTM}/{folder}/{name}")
        for name, digest in sha256.items()
    ]
    protocol = UsualProtocol(1, n_train=n_train)
    return Entry(
        read_sentences, checksum, tuple(files), holds_bags=True, protocol=protocol, is_sparse=True
    )


def _classic(name: str, checksum: str, sha256: str) -> Entry:
    """A multi-instance set with one label."""
    file = File(f"{name}/{name}.mat", sha256, f"{_RGMIL}/{name}.mat")
    protocol = UsualProtocol(10, repeats=5)
    return Entry(read_classic, checksum, (file,), holds_bags=True, protocol=protocol)


def _yahoo(path: str, checksum: str, sha256: str) -> Entry:
    """A set of Yahoo's web pages, on which learning from partly known labels is tested."""
    file = File(path, sha256, f"{_SPMLD}/{path.partition('/')[2]}")
    protocol = UsualProtocol(10, test_size=0.4, known=0.3)
    return Entry(read_matlab, checksum, (file,), holds_bags=False, protocol=protocol)


REGISTRY = {
    "image": Entry(
        read_matlab,
        "c3b630472d9adb57",
        (
            File(
                "image/miml-image-data.mat",
                "6967efea30ebad3a33a1d91bf1d0f9cdca9a4b7fc619c360d16d38515c6dda91",
                f"{_LAMDA}/miml-image-data.mat",
            ),
        ),
        holds_bags=True,
        protocol=UsualProtocol(30, test_size=0.25),
    ),
    "text": Entry(
        read_matlab,
        "cf5f40f600bc38ee",
        (
            File(
                "text/miml-text-data.mat",
                "180d3043ba610dcb950e5e982512fac8f07f72b8196e509922cf753b18b4f339",
                f"{_LAMDA}/miml-text-data.mat",
            ),
        ),
        holds_bags=True,
        protocol=UsualProtocol(30, test_size=0.25),
    ),
    "geobacter": Entry(
        read_proteins,
        "ed9fb2d641b12371",
        (
            File(
                "geobacter/instances.txt",
                "a1097c004638bba9da44dfe3f0b2b392ee3ae1601c36a6e4da04977aeb22a6fd",
                f"{_PROTEINS}/Geobacter%20sulfurreducens/instances.txt",
            ),
            File(
                "geobacter/labels.txt",
                "2cdff74be1dc1323241ccd5794a8aec34f0e75c6be72af9d4c75dd94163d415a",
                f"{_PROTEINS}/Geobacter%20sulfurreducens/labels.txt",
            ),
        ),
        holds_bags=True,
        protocol=UsualProtocol(30, test_size=0.5),
    ),
    "azotobacter": Entry(
        read_proteins,
        "a5b1d2b003b6d064",
        (
            File(
                "azotobacter/instances.txt",
                "b297441104d7f2ed3a385064f688a947ec95fb062bca07d171abc1348532e6d4",
                f"{_PROTEINS}/Azotobacter_vinelandii/instances.txt",
            ),
            File(
                "azotobacter/labels.txt",
                "243d24b8f32151d1a83d83283c9a8a5839910eeb0ff62c6916ce28a961efe3c5",
                f"{_PROTEINS}/Azotobacter_vinelandii/labels.txt",
            ),
        ),
        holds_bags=True,
        protocol=UsualProtocol(30, test_size=0.5),
    ),
    "letter_frost": Entry(
        read_matlab,
        "4011cfc7fbe3a0e5",
        (
            File(
                "letter_frost/letter_frost.mat",
                "767818da0dd7d56cd883342c72c9c7042035b2e47440cd9c2f59812010aaa82b",
                f"{_GITHUB}/maijing274/CEM_AL_VOF/7995538caf4d7dfb57258b49f71d94a8d75ba623"
                "/datasets/letter_frost.mat",
            ),
        ),
        holds_bags=True,
    ),
    "msrcv2": Entry(
        read_matlab,
        "5862d2d6d160c1b8",
        (
            File(
                "msrcv2/MSCV2.mat",
                "3e9f89d48ce1ef8c0a165b780f871dc68f00c387edb8e3a45812e18c8217868f",
                f"{_GITHUB}/shreyam4/SMAI-Project/35fe201d0989dd16866ca6fb7f1db193a67d8946"
                "/MSCV2.mat",
            ),
        ),
        holds_bags=True,
    ),
    "miml_birds": Entry(
        read_mulan,
        "640a6b4320a354da",
        (
            File(
                "miml_birds/miml_birds.xml",
                "6ed955862c45ddc280ba2d94379cb8003ccd13e675aff06126985673adfde952",
                f"{_BIRDS}/miml_birds.xml",
            ),
            File(
                "miml_birds/miml_birds.arff",
                "9d1745ee3085713d0ee7c5bb66f6817774cc04f44d4f372ddb27366517bff17c",
                f"{_BIRDS}/miml_birds.arff",
            ),
        ),
        holds_bags=True,
    ),
    "musk1": _classic(
        "musk1",
        "9fad9b57c8150140",
        "43f3240ff018082a5c7e2da4db1b539fc37deddbbfc9ed0abc0bbb4e430ea22b",
    ),
    "musk2": _classic(
        "musk2",
        "324ef92dff894480",
        "b0a981032d09bc9f18eeea74b116b0c88028f76c8a1f480bc570ef9c0f9ead83",
    ),
    "fox": _classic(
        "fox",
        "fa8a019ba8699b0f",
        "6106aba00ca9a9f38fc03bfc003078113a034e57c1e9ec5118062545b8b06bb8",
    ),
    "tiger": _classic(
        "tiger",
        "4e1a8d1413cba929",
        "a7c8c2deac4e4d202e70eda7135aa0d2a0748dd07747ca237b17bb0b47f2ad14",
    ),
    "elephant": _classic(
        "elephant",
        "71fe90bac70ebe96",
        "6b73c04154a8bae99916c65e031fd8f231b96715262eb52be2408ca9966d4844",
    ),
    "ecoli": Entry(
        read_zipped_proteins,
        "25fa573815d1548d",
        (
            File(
                "ecoli/data.zip",
                "fe5ac04bb77f10d9f01ca5ada0dbd4f5c88743d5f880af44a3d802eeb09d25e8",
                f"{_PROTEINS}/escherichia_coli_strain_K12/data.zip",
            ),
        ),
        holds_bags=True,
        protocol=UsualProtocol(30, test_size=0.5),
    ),
    "reuters_sentences": _sentences(
        "Reuters",
        "736320d612f50137",
        6455,
        {
            "train-data.dat": "8473a85a6535543d088e02ea9627df491bdddc0d2eeb8c2f515a72020353aaea",
            "train-label.dat": "11f2442031b2dccce546b2d796b9e0339c0ad0b77b29d1d9a042d0e65d3d0348",
            "test-data.dat": "2c97e7dad16bc5b849ef100181c98ceef0e616d5af9252e4e062dcd79d183d75",
            "test-label.dat": "a603c695bf96a67f18861c45d8ba311755541accfeddaa4024c47c773c8abd58",
            "vocabs.txt": "437713025f945a358dd940eb6996d8593c37e71b43918abcdf0c2320cdad31a1",
            "train-label0.01.dat": (
                "8de51bea9d31aa28807200941e2f923737783c5cbc7d29da7424ab4d13346e9d"
            ),
            "train-label0.1.dat": (
                "9db9fceaf37dd45de783b73e6ee96e27a7f9b85c2625819b0ca7b605b10af356"
            ),
            "label_list.dat": "97060e05871361f8a4765c92ea36327a500c59e20b3289afc9160340bdd9343b",
        },
    ),
    "dbpedia_sentences": _sentences(
        "DBpedia",
        "7d9ab6d19e160fdf",
        4500,
        {
            "train-data.dat": "ddb3f5d9fd5a44aa3a2e9e43584d7775cb123e99dc642ab01615a347bf267832",
            "train-label.dat": "3b4c359a303945bdeb696de7e4c41b0abbf3138ea763c490ef6aeba78df0d599",
            "train-sentlabel.dat": (
                "1a6ab4264bf994e6dcbbcb71819209d7ed7ac1fd6654b8b8d9748f04866e59de"
            ),
            "test-data.dat": "6f31d9540a19ad6a5a8c0a905c9e12d4638d6bed5338425848ef818d3d9b0159",
            "test-label.dat": "d54fe6f9bb759326c01e0d4281c57578f68366885f60b2cc54e795dce399d9d7",
            "test-sentlabel.dat": (
                "450bb96f248d84c27d298109b746b70f3163d1f24e66a40f893939931576276e"
            ),
            "vocabs.txt": "10efddb235e16dfc70d4566e32bc69edd992443ec28edd5febf94d961829f423",
            "train-label0.01.dat": (
                "b0f75256862b6cfca3d6e19a1aa2bf7df7b17d6f127ddc1f5797445c0d0499d7"
            ),
            "train-label0.1.dat": (
                "3267c0db59b982e50944d7e126bfcff6a24cc1b8f44a07e74abac6292173c628"
            ),
        },
    ),
    "flags": _mulan(
        "flags",
        "e598da3ef9905a87",
        "7c9ed21a91b716b91f811323e20ee5a260ea2da62a5edcfeb1b91ec855a48f17",
        "1861cdab7f8baf1aef6fb6198f304465ddfd99b7f9a435337c604119522df3c5",
        "09f6136fae47dcc2f0f491efd6401a11072cbfb0bfbb2666c63b35bb06aeeb16",
    ),
    "birds": _mulan(
        "birds",
        "f50e1cd66bafe666",
        "0f4ea547b2b3d538c8402662daf689e0d4520cc8b4f5ba113c2e7c01700f010f",
        "8f215db6ee163149901e753977f631ba8bea0e0e8e1abc42b234414822f8ae36",
        "51ba6326d65ccdd7c755b6461280eb6d2769c7f59d8e12fd4250f91e6ca28326",
    ),
    "emotions": _mulan(
        "emotions",
        "f703d548bed50298",
        "dbce8e6ccbbb2fcbfd9e9edbb230d7ed12692c6e13f59fdbc0161fa9b6cf2dc0",
        "bbe704106c79bb8fb99c1d1d2e9bde081d6a2daeb01f100862f11fd91a3c1f98",
        "f13d4b746b7b5c8eb484bd751d6ac463d4560dff998a93516a5c1fe35daf6c8f",
    ),
    "yeast": _mulan(
        "yeast",
        "ebf4c0d6f93a60d1",
        "c3056cc26444b5158b1588d1b73bec9c45429e10f0957ad085903423cb81f247",
        "e759dc991ff54694a4ff9c4314f3be0d6fd2b1994a4b563f57e416394c6aebbd",
        "4aaac102bff9669a765bf0b378602e5cc8c3b181048282e2f003117b496d552a",
    ),
    "scene": _mulan(
        "scene",
        "3986daab8c4e1ed9",
        "55d8b247b949ad5c52e5a73d8c6775ec6e5469ce9682465b45b333b68ee4bcc5",
        "b53ba93bdf412de922e3960389bcee24744fa3e872ce610511fc1d750888b64d",
        "ea38d20296b3ff7e220f477a3b802a9bcb2d768881fe6ee163efbc97ea527a42",
    ),
    "enron": _mulan(
        "enron",
        "2b7f9e3985b08f63",
        "ed40c92d7f613eed51714912cab10dddc4ce456262137d8fef230d44c7f4457b",
        "2988cefc1cdf7a8004a20ef84615cc8fa1b5d7434c16687283b41454e2d9d194",
        "2f3aad54a8f54caaab4ab01246fe9dd385ba944a2633028f52747b57eac5474e",
    ),
    "medical": _mulan(
        "medical",
        "09ddac7a6073eb0e",
        "51fa9d5c09e48caff3f0a0c75db1c9aa85944f8e35451f3ad8bd56fc422286ce",
        "c764f45756ab1c553b8b4eaaf5605a5610a43bbbcf37492d0f1a12bf9c9e2244",
        "6be472e75a6c0b0916187f343a398011b1b26f8f0ddc682c575312ad3532f6c4",
    ),
    "bibtex": _mulan(
        "bibtex",
        "a708d6504f22b417",
        "08fe20013c1e75dcf1888c185f5187c95e76495b8518ce289b4d3afce38d1232",
        "8dcc9de6e0b2cebaec8c1f4fac78431adeeb73cfd3ab879b530a66d366e59174",
        "9b03329cde64d3f994bdf7fbbac3f3b10fe185c311cb9ae725475f59c7f3f922",
        protocol=UsualProtocol(1, n_train=4880),
    ),
    "delicious": _mulan(
        "delicious",
        "f2127b7b10bbe2f9",
        "4e0c0f93c7d86a39b9fca4aaefaa00e9428f2c80277732dfbf03ca48e2c14da2",
        "030186cdb542ebdd32052fcdbb1ebe30115b3a22518c1b4b198c45eb827aebe1",
        "2dfb01723a819914b0ca83361177ed413ce3f2169851d9f228d4692915d63944",
        protocol=UsualProtocol(1, n_train=12920),
    ),
    "yahoo_business": _yahoo(
        "yahoo_business/Business.mat",
        "c8c8743930b2dc28",
        "58c640829b9a5225461a756ae08115202cff53a579a7bba89d306babcbc1f79c",
    ),
    "yahoo_science": _yahoo(
        "yahoo_science/science.mat",
        "fbd9f7e51cb07fc5",
        "30eeb153ee6851f6ac8288e39b7c59f586c37b95256fa32425327324b46ec82b",
    ),
    "digit_bags": Entry(digit_bags, "73a237eb8312003e", files=(), holds_bags=True),
}


def load(name: str, *, download: bool = True) -> Dataset:
    """Load a data set, with its examples in file order.

    Files are looked for in the folder ``$MIML_DATA``, then in the cache (``$MIML_CACHE``, or the
    user's cache folder), and are otherwise downloaded. A missing file raises FileNotFoundError,
    a corrupt one ValueError.

    Parameters
    ----------
    name : str
        Bags: ``"image"``, ``"text"``, ``"geobacter"``, ``"azotobacter"``, ``"ecoli"``,
        ``"miml_birds"`` and, with instance labels, ``"letter_frost"``, ``"msrcv2"`` and
        ``"digit_bags"``, which needs no file. Bags with one label: ``"musk1"``, ``"musk2"``,
        ``"fox"``, ``"tiger"`` and ``"elephant"``. Sparse bags: ``"reuters_sentences"`` and, with
        instance labels, ``"dbpedia_sentences"``. Rows: ``"flags"``, ``"birds"``, ``"emotions"``,
        ``"yeast"``, ``"scene"``, ``"enron"``, ``"medical"``, ``"bibtex"``, ``"delicious"``,
        ``"yahoo_business"`` and ``"yahoo_science"``. The sparse bags and the rows have their
        makers' training examples first.
    download : bool
        Whether a missing file may be downloaded. With ``MIML_OFFLINE=1`` it never is.

    Examples
    --------
    >>> load("digit_bags")
    <Dataset 'digit_bags': 509 bags, 64 features, 10 labels>
    """
    check_choice("name", name, REGISTRY)
    entry = REGISTRY[name]
    paths = [locate(file, download) for file in entry.files]
    data = entry.read(*paths)
    data.name = name
    return data
