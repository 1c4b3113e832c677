/* IANA's numbers for IKE, as Suricata's logs spell them. */
#include "ike.h"

#define NAMES(array)                                                                               \
    {                                                                                              \
        array, COUNT_OF(array), 0                                                                  \
    }

static const char *const payloads[] = {
    [0] = "NoNextPayload",
    [1] = "SecurityAssociation",
    [2] = "Proposal",
    [3] = "Transform",
    [4] = "KeyExchange",
    [5] = "Identification",
    [6] = "Certificate",
    [7] = "CertificateRequest",
    [8] = "Hash",
    [9] = "Signature",
    [10] = "Nonce",
    [11] = "Notification",
    [12] = "Delete",
    [13] = "VendorID",
    [15] = "SaKekPayload",
    [16] = "SaTekPayload",
    [17] = "KeyDownload",
    [18] = "SequenceNumber",
    [19] = "ProofOfPossession",
    [20] = "NatDiscovery",
    [21] = "NatOriginalAddress",
    [22] = "GroupAssociatedPolicy",
    [33] = "SecurityAssociation",
    [34] = "KeyExchange",
    [35] = "IdentInitiator",
    [36] = "IdentResponder",
    [37] = "Certificate",
    [38] = "CertificateRequest",
    [39] = "Authentication",
    [40] = "Nonce",
    [41] = "Notify",
    [42] = "Delete",
    [43] = "VendorID",
    [44] = "TrafficSelectorInitiator",
    [45] = "TrafficSelectorResponder",
    [46] = "EncryptedAndAuthenticated",
    [47] = "Configuration",
    [48] = "ExtensibleAuthentication",
};

/* Version 1. */

static const char *const exchanges[] = {
    [0] = "None",
    [1] = "Base",
    [2] = "Identity Protection",
    [3] = "Authentication Only",
    [4] = "Aggressive",
    [5] = "Informational",
    [6] = "Transaction (Config Mode)",
    [32] = "Quick Mode",
    [33] = "New Group Mode",
};

static const char *const attributes[] = {
    [0] = "unknown",
    [1] = "alg_enc",
    [2] = "alg_hash",
    [3] = "alg_auth",
    [4] = "alg_dh",
    [5] = "sa_group_type",
    [6] = "sa_group_prime",
    [7] = "sa_group_generator_one",
    [8] = "sa_group_generator_two",
    [9] = "sa_group_curve_a",
    [10] = "sa_group_curve_b",
    [11] = "sa_life_type",
    [12] = "sa_life_duration",
    [13] = "alg_prf",
    [14] = "sa_key_length",
    [15] = "sa_field_size",
    [16] = "sa_group_order",
};

static const char *const old_ciphers[] = {
    [1] = "EncDesCbc",       [2] = "EncIdeaCbc", [3] = "EncBlowfishCbc", [4] = "EncRc5R16B64Cbc",
    [5] = "EncTripleDesCbc", [6] = "EncCastCbc", [7] = "EncAesCbc",      [8] = "EncCamelliaCbc",
};

static const char *const hashes[] = {
    [1] = "HashMd5",      [2] = "HashSha",      [3] = "HashTiger",
    [4] = "HashSha2_256", [5] = "HashSha2_384", [6] = "HashSha2_512",
};

static const char *const methods[] = {
    [1] = "AuthPreSharedKey",
    [2] = "AuthDssSignatures",
    [3] = "AuthRsaSignatures",
    [4] = "AuthEncryptionWithRsa",
    [5] = "AuthRevisedEncryptionWithRsa",
    [6] = "AuthReserved",
    [7] = "AuthReserved",
    [8] = "AuthReserved",
    [9] = "AuthEcdsaSha256",
    [10] = "AuthEcdsaSha384",
    [11] = "AuthEcdsaSha512",
};

static const char *const old_groups[] = {
    [1] = "GroupDefault768BitModp",
    [2] = "GroupAlternate1024BitModpGroup",
    [3] = "GroupEc2nOnGp2p155",
    [4] = "GroupEc2nOnGp2p185",
    [5] = "GroupModp1536Bit",
    [6] = "GroupEc2nOverGf2p163",
    [7] = "GroupEc2nOverGf2p163",
    [8] = "GroupEc2nOverGf2p283",
    [9] = "GroupEc2nOverGf2p283",
    [10] = "GroupEc2nOverGf2p409",
    [11] = "GroupEc2nOverGf2p409",
    [12] = "GroupEc2nOverGf2p571",
    [13] = "GroupEc2nOverGf2p571",
    [14] = "GroupModp2048Bit",
    [15] = "GroupModp3072Bit",
    [16] = "GroupModp4096Bit",
    [17] = "GroupModp6144Bit",
    [18] = "GroupModp8192Bit",
    [19] = "GroupRandomEcp256",
    [20] = "GroupRandomEcp384",
    [21] = "GroupRandomEcp521",
    [22] = "GroupModp1024With160BitPrime",
    [23] = "GroupModp2048With224BitPrime",
    [24] = "GroupModp2048With256BitPrime",
    [25] = "GroupRandomEcp192",
    [26] = "GroupRandomEcp224",
    [27] = "GroupBrainpoolEcp224",
    [28] = "GroupBrainpoolEcp256",
    [29] = "GroupBrainpoolEcp384",
    [30] = "GroupBrainpoolEcp512",
};

static const char *const life_types[] = {
    [1] = "LifeTypeSeconds",
    [2] = "LifeTypeKilobytes",
};

/* Version 2. */

static const char *const ciphers[] = {
    [1] = "ENCR_DES_IV64",
    [2] = "ENCR_DES",
    [3] = "ENCR_3DES",
    [4] = "ENCR_RC5",
    [5] = "ENCR_IDEA",
    [6] = "ENCR_CAST",
    [7] = "ENCR_BLOWFISH",
    [8] = "ENCR_3IDEA",
    [9] = "ENCR_DES_IV32",
    [11] = "ENCR_NULL",
    [12] = "ENCR_AES_CBC",
    [13] = "ENCR_AES_CTR",
    [14] = "ENCR_AES_CCM_8",
    [15] = "ENCR_AES_CCM_12",
    [16] = "ENCR_AES_CCM_16",
    [18] = "ENCR_AES_GCM_8",
    [19] = "ENCR_AES_GCM_12",
    [20] = "ENCR_AES_GCM_16",
    [21] = "ENCR_NULL_AUTH_AES_GMAC",
    [23] = "ENCR_CAMELLIA_CBC",
    [24] = "ENCR_CAMELLIA_CTR",
    [25] = "ENCR_CAMELLIA_CCM_8",
    [26] = "ENCR_CAMELLIA_CCM_12",
    [27] = "ENCR_CAMELLIA_CCM_16",
    [28] = "ENCR_CHACHA20_POLY1305",
};

static const char *const functions[] = {
    [0] = "PRF_NULL",          [1] = "PRF_HMAC_MD5",      [2] = "PRF_HMAC_SHA1",
    [3] = "PRF_HMAC_TIGER",    [4] = "PRF_AES128_XCBC",   [5] = "PRF_HMAC_SHA2_256",
    [6] = "PRF_HMAC_SHA2_384", [7] = "PRF_HMAC_SHA2_512", [8] = "PRF_AES128_CMAC",
};

static const char *const integrities[] = {
    [0] = "NONE",
    [1] = "AUTH_HMAC_MD5_96",
    [2] = "AUTH_HMAC_SHA1_96",
    [3] = "AUTH_DES_MAC",
    [4] = "AUTH_KPDK_MD5",
    [5] = "AUTH_AES_XCBC_96",
    [6] = "AUTH_HMAC_MD5_128",
    [7] = "AUTH_HMAC_SHA1_160",
    [8] = "AUTH_AES_CMAC_96",
    [9] = "AUTH_AES_128_GMAC",
    [10] = "AUTH_AES_192_GMAC",
    [11] = "AUTH_AES_256_GMAC",
    [12] = "AUTH_HMAC_SHA2_256_128",
    [13] = "AUTH_HMAC_SHA2_384_192",
    [14] = "AUTH_HMAC_SHA2_512_256",
};

static const char *const groups[] = {
    [0] = "None",
    [1] = "Modp768",
    [2] = "Modp1024",
    [5] = "Modp1536",
    [14] = "Modp2048",
    [15] = "Modp3072",
    [16] = "Modp4096",
    [17] = "Modp6144",
    [18] = "Modp8192",
    [19] = "Ecp256",
    [20] = "Ecp384",
    [21] = "Ecp521",
    [22] = "Modp1024s160",
    [23] = "Modp2048s224",
    [24] = "Modp2048s256",
    [25] = "Ecp192",
    [26] = "Ecp224",
    [27] = "BrainpoolP224r1",
    [28] = "BrainpoolP256r1",
    [29] = "BrainpoolP384r1",
    [30] = "BrainpoolP512r1",
    [31] = "Curve25519",
    [32] = "Curve448",
};

static const char *const sequence_numbers[] = {
    [0] = "NoESN",
    [1] = "ESN",
};

static const char *const errors[] = {
    [1] = "UNSUPPORTED_CRITICAL_PAYLOAD", [4] = "INVALID_IKE_SPI",
    [5] = "INVALID_MAJOR_VERSION",        [7] = "INVALID_SYNTAX",
    [9] = "INVALID_MESSAGE_ID",           [11] = "INVALID_SPI",
    [14] = "NO_PROPOSAL_CHOSEN",          [17] = "INVALID_KE_PAYLOAD",
    [24] = "AUTHENTICATION_FAILED",       [34] = "SINGLE_PAIR_REQUIRED",
    [35] = "NO_ADDITIONAL_SAS",           [36] = "INTERNAL_ADDRESS_FAILURE",
    [37] = "FAILED_CP_REQUIRED",          [38] = "TS_UNACCEPTABLE",
    [39] = "INVALID_SELECTORS",           [43] = "TEMPORARY_FAILURE",
    [44] = "CHILD_SA_NOT_FOUND",
};

/* From 16384. */
static const char *const statuses[] = {
    [0] = "INITIAL_CONTACT",
    [1] = "SET_WINDOW_SIZE",
    [2] = "ADDITIONAL_TS_POSSIBLE",
    [3] = "IPCOMP_SUPPORTED",
    [4] = "NAT_DETECTION_SOURCE_IP",
    [5] = "NAT_DETECTION_DESTINATION_IP",
    [6] = "COOKIE",
    [7] = "USE_TRANSPORT_MODE",
    [8] = "HTTP_CERT_LOOKUP_SUPPORTED",
    [9] = "REKEY_SA",
    [10] = "ESP_TFC_PADDING_NOT_SUPPORTED",
    [11] = "NON_FIRST_FRAGMENTS_ALSO",
    [20] = "MULTIPLE_AUTH_SUPPORTED",
    [21] = "ANOTHER_AUTH_FOLLOWS",
    [22] = "REDIRECT_SUPPORTED",
    [46] = "IKEV2_FRAGMENTATION_SUPPORTED",
    [47] = "SIGNATURE_HASH_ALGORITHMS",
};

const struct code_names ike_payload_names = NAMES(payloads);
const struct code_names ike_exchange_names = NAMES(exchanges);
const struct code_names ike_attribute_names = NAMES(attributes);
const struct code_names ike_error_names = NAMES(errors);
const struct code_names ike_status_names = {statuses, COUNT_OF(statuses), 16384};

const struct code_names ike1_value_names[] = {
    [1] = NAMES(old_ciphers), [2] = NAMES(hashes),      [3] = NAMES(methods),
    [4] = NAMES(old_groups),  [11] = NAMES(life_types),
};

const struct ike_algorithm ike2_algorithms[] = {
    {IKE_ENCRYPTION, "alg_enc", "IkeTransformEncType", 11, NAMES(ciphers)},
    {IKE_PRF, "alg_prf", "IkeTransformPRFType", 0, NAMES(functions)},
    {IKE_AUTHENTICATION, "alg_auth", "IkeTransformAuthType", 0, NAMES(integrities)},
    {IKE_GROUP, "alg_dh", "IkeTransformDHType", 0, NAMES(groups)},
    {IKE_SEQUENCE_NUMBERS, "alg_esn", "IkeTransformESNType", 0, NAMES(sequence_numbers)},
};
